-- Choosing a task, an agent or a plan, through `vim.ui.select`.
local message = require("stoneforge.ui.message")
local server = require("stoneforge.server")

local M = {}

---@class stoneforge.Option
---@field id string
---@field state string
---@field title string

---@param prompt string
---@param options stoneforge.Option[]
---@param chosen fun(option: stoneforge.Option)
local function select(prompt, options, chosen)
  local width = 0
  for _, option in ipairs(options) do
    width = math.max(width, #option.state)
  end
  vim.ui.select(options, {
    prompt = prompt,
    kind = "stoneforge",
    format_item = function(option)
      local state = option.state:gsub("_", " ") .. (" "):rep(width - #option.state)
      local title = message.shorten(option.title, math.max(vim.o.columns - width - 24, 20))
      return ("%s  %s  %s"):format(state, title, option.id)
    end,
  }, function(option)
    if option then
      chosen(option)
    end
  end)
end

---Neovim's own picker prints every option, where a plugin's filters them as you type.
---@return integer
local function page_size()
  local built_in = debug.getinfo(vim.ui.select, "S").source:find("vim/ui%f[^%w_-]")
  return built_in and math.max(vim.o.lines - 6, 5) or 1000
end

---@class stoneforge.Listing
---@field prompt string
---@field empty string
---@field operation string
---@field params? table
---@field option? fun(item: table): stoneforge.Option
---@field sole? boolean Take a single option without asking

---@param root string
---@param listing stoneforge.Listing
---@param chosen fun(item: table)
---@param offset? integer
function M.from(root, listing, chosen, offset)
  offset = offset or 0
  local paging = { limit = page_size(), offset = offset }
  local params = vim.tbl_extend("error", listing.params or {}, paging)
  server.call(root, listing.operation, params, function(page)
    if #page.items == 0 then
      return message.news(listing.empty)
    elseif page.total == 1 and listing.sole then
      return chosen(page.items[1])
    end
    local options, seen = {}, offset + #page.items
    for index, item in ipairs(page.items) do
      options[index] = listing.option and listing.option(item)
        or { id = item.id, state = item.status or item.type, title = item.title }
      options[index].item = item
    end
    if seen < page.total then
      table.insert(options, { id = "", state = "…", title = page.total - seen .. " more" })
    end
    select(listing.prompt, options, function(option)
      if option.item then
        chosen(option.item)
      else
        M.from(root, listing, chosen, seen)
      end
    end)
  end)
end

---Choose among the work in hand.
---@param root string
---@param sections string[] Of the status: working, queued, waiting or landed
---@param prompt string
---@param chosen fun(id: string)
function M.work(root, sections, prompt, chosen)
  server.call(root, "status", { peek = true }, function(status)
    local options = {}
    for _, section in ipairs(sections) do
      for _, row in ipairs(status[section]) do
        if row.session then
          table.insert(options, { id = row.id, state = row.stage, title = row.title })
        end
      end
    end
    if #options == 0 then
      return message.news("No agent has such work in hand.")
    end
    select(prompt, options, function(option)
      chosen(option.id)
    end)
  end)
end

return M

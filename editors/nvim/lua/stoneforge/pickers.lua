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

M.STATES = { "ready", "blocked", "backlog", "in_progress", "review", "deferred", "closed" }

---@param task table
---@return stoneforge.Option
local function task_option(task)
  local blocked = task.status == "open" and (task.blocked or task.blockedBy)
  local state = ("P%d %s"):format(task.priority, blocked and "blocked" or task.status)
  return { id = task.id, state = state, title = task.title }
end

---@param words string A state, or a part of a title, or nothing
---@return stoneforge.Listing
function M.tasks(words)
  local listing = { prompt = "Tasks", empty = "There is no such task.", option = task_option }
  local state = words:lower():gsub("[ -]", "_")
  if state == "ready" or state == "blocked" or state == "backlog" then
    listing.operation = "task." .. state
  elseif vim.list_contains(M.STATES, state) then
    listing.operation, listing.params = "task.list", { status = { state } }
  elseif words == "" then
    local unfinished = { "open", "in_progress", "review", "deferred", "backlog" }
    listing.operation, listing.params = "task.list", { status = unfinished }
    listing.empty = "There is no unfinished task. :Stoneforge new creates one."
  else
    listing.operation, listing.params = "task.list", { text = words }
  end
  return listing
end

---@param words string
---@return stoneforge.Listing
function M.search(words)
  local params = { query = words, types = { "task", "plan", "document" } }
  return { prompt = "Found", empty = "Nothing was found.", operation = "search", params = params }
end

---@type table<string, stoneforge.Listing>
M.LISTS = {
  ready = M.tasks("ready"),
  blocked = M.tasks("blocked"),
  backlog = M.tasks("backlog"),
  plans = { prompt = "Plans", empty = "There is no plan.", operation = "plan.list" },
  agents = {
    prompt = "Agents",
    empty = "There is no agent yet. Workers are registered as tasks need them.",
    operation = "agent.list",
    option = function(agent)
      local title = agent.name .. (agent.taskTitle and ": " .. agent.taskTitle or "")
      return { id = agent.id, state = agent.state, title = title }
    end,
  },
}

---Choose from a list, a page at a time, and open what was chosen.
---@param root string
---@param listing stoneforge.Listing
---@param offset? integer
function M.browse(root, listing, offset)
  offset = offset or 0
  local paging = { limit = page_size(), offset = offset }
  local params = vim.tbl_extend("error", listing.params or {}, paging)
  server.call(root, listing.operation, params, function(page)
    if #page.items == 0 then
      return message.news(listing.empty)
    end
    local options, seen = {}, offset + #page.items
    for index, item in ipairs(page.items) do
      options[index] = listing.option and listing.option(item)
        or { id = item.id, state = item.status or item.type, title = item.title }
    end
    if seen < page.total then
      table.insert(options, { id = "", state = "…", title = page.total - seen .. " more" })
    end
    select(listing.prompt, options, function(option)
      if option.id ~= "" then
        require("stoneforge.view").open(root, option.id)
      else
        M.browse(root, listing, seen)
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
    elseif #options == 1 then
      return chosen(options[1].id)
    end
    select(prompt, options, function(option)
      chosen(option.id)
    end)
  end)
end

return M

-- Carrying out the choices that the server offers on a row, or on something that needs you.
local message = require("stoneforge.ui.message")
local server = require("stoneforge.server")

local M = {}

---@class stoneforge.Choice
---@field title string
---@field operation string
---@field params table
---@field ask? string
---@field uri? string The view that offered it, whose edits the server applies first

---@class stoneforge.Item
---@field id string
---@field kind string
---@field title string
---@field why string
---@field todo string
---@field task? string
---@field detail? string
---@field choices? stoneforge.Choice[]

---Operations that the director answers in its session, with the field of the result that names it.
local DIRECTOR = { ["plan.draft"] = "director", ["director.ask"] = "id" }

---Call an operation with composed text, and tell the draft whether it arrived.
---@param root string
---@param operation string
---@param params table
---@param settle fun(arrived: boolean)
---@param done? fun(result: any) By default, the outcome is shown
function M.deliver(root, operation, params, settle, done)
  local director = DIRECTOR[operation]
  params = vim.tbl_extend("force", params, { report = not (done or director) })
  server.call(root, operation, params, function(result)
    settle(result ~= nil) -- Nil if trust was declined, or the server has shown an error.
    if result and director then
      require("stoneforge.view").open(root, result[director], "session")
    elseif result and done then
      done(result)
    end
  end, function(error)
    settle(false)
    server.report(error)
  end)
end

---@param root string
---@param choice stoneforge.Choice
---@param about? string What it concerns, for the title of a draft
function M.take(root, choice, about)
  local params = choice.params or {}
  if choice.operation == "view.show" and params.kind == "review" then
    require("stoneforge.review").open(root, params.name)
  elseif choice.ask then
    require("stoneforge.ui.compose").open({
      root = root,
      title = choice.title:gsub("…$", "") .. (about and ": " .. about or ""),
      send = function(text, settle)
        local whole = vim.tbl_extend("force", params, { [choice.ask] = text })
        M.deliver(root, choice.operation, whole, settle)
      end,
    })
  else
    server.call(root, "choose", {
      operation = choice.operation,
      title = choice.title,
      uri = choice.uri,
      params = next(params) and params or vim.empty_dict(),
    })
  end
end

---@param root string
---@param operation string
---@param id? string
function M.run(root, operation, id)
  M.take(root, { title = operation, operation = operation, params = { id = id } })
end

---@param root string
---@param choices stoneforge.Choice[]
---@param about string
function M.pick(root, choices, about)
  vim.ui.select(choices, {
    prompt = message.shorten(about, 70),
    kind = "stoneforge.choice",
    format_item = function(choice)
      return message.one_line(choice.title)
    end,
  }, function(choice)
    if choice then
      M.take(root, choice, about)
    end
  end)
end

---Show all that is known of an item, so that nothing is allowed unread.
---@param root string
---@param item stoneforge.Item
function M.attend(root, item)
  local choices = vim.list_slice(item.choices or {})
  if item.task and item.kind == "review" then
    return require("stoneforge.review").open(root, item.task)
  elseif item.task and item.kind == "plan" then
    return require("stoneforge.view").open(root, item.task)
  elseif item.task and (vim.b.stoneforge_view or {}).name ~= "sessions/" .. item.task then
    local params = { name = item.task, kind = "session" }
    table.insert(choices, { title = "Show the session", operation = "view.show", params = params })
  end
  local detail = item.detail or ""
  detail = item.why:find(vim.trim(detail), 1, true) and "" or detail
  local paragraphs = vim.tbl_filter(function(text)
    return text ~= ""
  end, { item.why, detail, item.choices and item.choices[1] and "" or item.todo })
  local text, float = table.concat(paragraphs, "\n\n"), require("stoneforge.ui.float")
  if #choices == 0 then
    float.open(item.title, require("stoneforge.ui.page").lines_of(text))
    return
  end
  local titles = vim.tbl_map(function(choice)
    return choice.title
  end, choices)
  float.ask(item.title, text, titles, function(index)
    if index then
      M.take(root, choices[index], item.title)
    end
  end)
end

return M

-- Making tasks and goals: from typed words, a selection, a TODO comment or a diagnostic.
local choices = require("stoneforge.choices")
local compose = require("stoneforge.ui.compose")
local message = require("stoneforge.ui.message")

local M = {}

---@class stoneforge.Place
---@field uri? string
---@field range? lsp.Range
---@field diagnostic? lsp.Diagnostic

---@param first integer From 1
---@param last integer
---@return stoneforge.Place? place Nil in a buffer that is not a file
function M.place(first, last)
  if vim.bo.buftype ~= "" or vim.api.nvim_buf_get_name(0) == "" then
    return nil
  end
  -- The server cuts a column to its line's length, so bytes serve in any encoding.
  local ending = { line = last - 1, character = #vim.fn.getline(last) }
  return {
    uri = vim.uri_from_bufnr(0),
    range = { start = { line = first - 1, character = 0 }, ["end"] = ending },
  }
end

---@param place stoneforge.Place
---@return string
local function describe(place)
  if not place.uri then
    return ""
  end
  local first, last = place.range.start.line + 1, place.range["end"].line + 1
  local name = vim.fn.fnamemodify(vim.uri_to_fname(place.uri), ":~:.")
  return (" about %s:%s"):format(name, first == last and first or first .. "-" .. last)
end

---An agent reads the file on disk.
---@param place stoneforge.Place
local function save(place)
  if place.uri then
    vim.api.nvim_buf_call(vim.uri_to_bufnr(place.uri), function()
      vim.cmd("silent update")
    end)
  end
end

---@param place stoneforge.Place
---@param text string
---@return table
local function task_params(place, text)
  local title, rest = text:match("^([^\n]*)(.*)$")
  title, rest = vim.trim((title:gsub("^#+%s+", ""))), vim.trim(rest)
  return vim.tbl_extend("error", place, {
    title = title ~= "" and title or nil,
    description = rest ~= "" and rest or nil,
  })
end

---@param root string
---@param place stoneforge.Place
---@param delegate boolean
---@return fun(text: string, settle: fun(arrived: boolean))
local function sender(root, place, delegate)
  return function(text, settle)
    if delegate then
      save(place)
      return choices.deliver(root, "task.delegate", task_params(place, text), settle)
    end
    choices.deliver(root, "task.create", task_params(place, text), settle, function(task)
      local where = task.status == "backlog" and " in the backlog" or ""
      message.news(("Created %s%s: %s"):format(task.id, where, task.title))
    end)
  end
end

---Send words typed on the command line, or else open a draft.
---@param draft stoneforge.Draft
---@param words string
local function write(draft, words)
  if words == "" then
    return compose.open(draft)
  end
  draft.send(words, function() end)
end

---@param root string
---@param place stoneforge.Place
---@param delegate boolean
---@param words string
---@param text? string To start a draft with
function M.task(root, place, delegate, words, text)
  write({
    root = root,
    title = (delegate and "Task for an agent" or "New task") .. describe(place),
    hint = "A title, then any detail on the lines below",
    text = text,
    send = sender(root, place, delegate),
    other = {
      name = delegate and "keep" or "delegate",
      description = delegate and "Create it, for later" or "Create it, and hand it to an agent",
      send = sender(root, place, not delegate),
    },
  }, words)
end

---Hand the TODO comment at the cursor to an agent.
---@param root string
---@param place stoneforge.Place
function M.delegate_comment(root, place)
  sender(root, place, true)("", function() end)
end

---Any of Neovim's diagnostics will do, whether a language server or a linter set it.
---@param root string
function M.from_diagnostic(root)
  local function draft(found)
    local place = assert(M.place(found.lnum + 1, math.min(found.end_lnum + 1, vim.fn.line("$"))))
    place.diagnostic = {
      range = place.range,
      message = found.message,
      severity = found.severity,
      source = found.source,
      code = found.code,
    }
    M.task(root, place, false, "", "Fix: " .. message.shorten(found.message:match("[^\n]*"), 100))
  end
  local found = vim.diagnostic.get(0, { lnum = vim.fn.line(".") - 1 })
  found = #found > 0 and found or vim.diagnostic.get(0)
  if #found == 0 or not M.place(1, 1) then
    return message.news("This file has no diagnostic.")
  elseif #found == 1 then
    return draft(found[1])
  end
  vim.ui.select(found, {
    prompt = "Make a task of",
    kind = "stoneforge.diagnostic",
    format_item = function(each)
      return ("%d: %s"):format(each.lnum + 1, message.one_line(each.message))
    end,
  }, function(chosen)
    if chosen then
      draft(chosen)
    end
  end)
end

---@param root string
---@param words string
function M.goal(root, words)
  write({
    root = root,
    title = "Goal for the director",
    hint = "What do you want? The director drafts a plan, and nothing starts until you say so",
    send = function(text, settle)
      choices.deliver(root, "plan.draft", { goal = text }, settle)
    end,
  }, words)
end

---@param root string
---@param place stoneforge.Place
---@param words string
function M.question(root, place, words)
  write({
    root = root,
    title = "Ask the director" .. describe(place),
    send = function(text, settle)
      local params = vim.tbl_extend("error", place, { text = text })
      choices.deliver(root, "director.ask", params, settle)
    end,
  }, words)
end

---@param root string
---@param id string A task, an agent or a session
---@param about? string
function M.steer(root, id, about)
  local function by(operation)
    return function(text, settle)
      choices.deliver(root, operation, { id = id, text = text }, settle)
    end
  end
  compose.open({
    root = root,
    title = "To " .. (about or id),
    send = by("session.send"),
    other = {
      name = "interrupt",
      description = "Cut short what it is doing, and send this",
      send = by("session.interrupt"),
    },
  })
end

return M

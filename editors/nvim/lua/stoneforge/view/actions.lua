-- What the keys of a view do. The server says which choices each row has; a key names some of them.
local choices = require("stoneforge.choices")
local keys = require("stoneforge.ui.keys")
local message = require("stoneforge.ui.message")
local pickers = require("stoneforge.pickers")
local server = require("stoneforge.server")
local views = require("stoneforge.view")
local writing = require("stoneforge.writing")

local M = {}

---@class stoneforge.Row
---@field line integer
---@field end integer
---@field id? string
---@field choices stoneforge.Choice[]

---@class stoneforge.Spot
---@field root string
---@field view stoneforge.View
---@field rows stoneforge.Row[] All of the view's
---@field here stoneforge.Row[] Those at the cursor, innermost first. The last is the whole view
---@field about string The innermost one's first line

---@param act fun(spot: stoneforge.Spot)
---@return fun()
local function at_cursor(act)
  local function press()
    local root, view, line = vim.b.stoneforge_root, vim.b.stoneforge_view, vim.fn.line(".") - 1
    local lines, uri = vim.api.nvim_buf_get_lines(0, 0, -1, false), vim.uri_from_bufnr(0)
    if view.editable then
      vim.cmd("silent update")
    end
    local buffer, tick = vim.api.nvim_get_current_buf(), vim.b.changedtick
    server.call(root, "rows", { uri = uri }, function(rows)
      if vim.api.nvim_get_current_buf() ~= buffer then
        return
      elseif not view.editable and vim.b.changedtick ~= tick then
        return press() -- The rows have moved meanwhile, and the cursor with them.
      end
      local here = vim.tbl_filter(function(row)
        return row.line <= line and line < row["end"]
      end, rows)
      for _, row in ipairs(rows) do
        for _, choice in ipairs(row.choices) do
          choice.uri = uri
        end
      end
      local first = view.editable and view.id or lines[(here[1] and here[1].line or 0) + 1] or ""
      local about = first:gsub("^[-#] ", ""):gsub("%*%*", "")
      act({ root = root, view = view, rows = rows, here = here, about = about })
    end)
  end
  return press
end

---@param spot stoneforge.Spot
---@return stoneforge.Choice[]
local function offered(spot)
  local found = {}
  for _, row in ipairs(spot.here) do
    for _, choice in ipairs(row.choices) do
      local known = vim.iter(found):any(function(each)
        return vim.deep_equal(each, choice)
      end)
      if not known then
        table.insert(found, choice)
      end
    end
  end
  return found
end

---@param missing string Said if the row has no such choice
---@param wanted fun(choice: stoneforge.Choice): any
---@return fun()
local function choose(missing, wanted)
  return at_cursor(function(spot)
    local choice = vim.iter(offered(spot)):find(wanted)
    if not choice then
      return message.news(missing)
    end
    choices.take(spot.root, choice, spot.about)
  end)
end

---@param missing string
---@param kind? string
local function show(missing, kind)
  return choose(missing, function(choice)
    return choice.operation == "view.show" and choice.params.kind == kind
  end)
end

---A request is never granted by Enter alone: rows move, and the board shows only a part of one.
local enter_row = at_cursor(function(spot)
  local row = spot.here[#spot.here > 1 and 1 or 0]
  local first, in_session = row and row.choices[1], spot.view.kind == "session"
  if first and first.operation == "view.show" and not in_session then
    return choices.take(spot.root, first, spot.about)
  end
  -- A session is read from its end, where whatever it waits for is a few lines up.
  local candidates = in_session and spot.rows or { row }
  server.call(spot.root, "attention.list", { limit = 1000 }, function(page)
    for _, item in ipairs(page.items) do
      local listed = vim.iter(candidates):any(function(candidate)
        return candidate.id == item.id
      end)
      if listed or (in_session and item.task == spot.view.id) then
        return choices.attend(spot.root, item)
      end
    end
    if #offered(spot) > 0 then
      choices.pick(spot.root, offered(spot), spot.about)
    end
  end)
end)

---@param line string
---@return stoneforge.Listing? listing What a line such as "… and 90 more" stands for
function M.rest(line)
  local noun, verb = line:match("^%- … and .* more: `sf (%l+) (%l+)`")
  return pickers.LISTS[noun == "plan" and "plans" or verb]
end

local function enter()
  local listing = M.rest(vim.fn.getline("."))
  if listing then
    return pickers.browse(vim.b.stoneforge_root, listing)
  end
  enter_row()
end

local write = at_cursor(function(spot)
  local choice = vim.iter(offered(spot)):find(function(each)
    return each.ask and each.operation ~= "permission.deny"
  end)
  local watched = vim.iter(offered(spot)):find(function(each)
    return each.params.kind == "session"
  end)
  if choice and choice.operation ~= "session.send" then
    choices.take(spot.root, choice, spot.about)
  elseif choice or watched then
    local id = choice and choice.params.id or watched.params.name
    writing.steer(spot.root, id, spot.about)
  else
    message.news("There is nobody to write to here.")
  end
end)

---@param flags string For `search()`
local function jump(flags)
  return function()
    for _ = 1, vim.v.count1 do
      vim.fn.search("^- ", flags)
    end
  end
end

---@param words string
local function command(words)
  return function()
    vim.cmd("Stoneforge " .. words)
  end
end

local delegate = choose("There is nothing here to hand to an agent.", function(choice)
  return choice.operation == "plan.start" or choice.operation == "task.delegate" and not choice.ask
end)

local list = at_cursor(function(spot)
  choices.pick(spot.root, offered(spot), spot.about)
end)

---@type stoneforge.Key[]
local READING = {
  { "<CR>", "open", "Open the row, or answer what it asks", enter },
  { "a", "actions", "List all that can be done here", list },
  { "i", "write", "Reply, answer, or steer the agent", write },
  { "d", "delegate", "Hand the task or plan to agents", delegate },
  { "o", "edit", "Edit the task or plan", show("There is no task or plan here.") },
  { "s", "session", "Watch the session", show("There is no session here.", "session") },
  { "r", "review", "Review the change", show("There is no change here.", "review") },
  { "c", "create", "Create a task", command("new") },
  { "p", "plan", "Give the director a goal", command("plan") },
  { "]]", "next_row", "Go to the next row", jump("W") },
  { "[[", "previous_row", "Go to the previous row", jump("bW") },
  { "-", "board", "Go to the board", command("board") },
  { "I", "inbox", "Go to the inbox", command("inbox") },
  { "q", "close", "Go back", views.leave },
}

---Only keys that editing does not need.
---@type stoneforge.Key[]
local EDITING = {
  { "<LocalLeader>d", "start", "Save, and hand it to agents", delegate },
  { "<LocalLeader>a", "more", "Save, and list all that can be done", list },
}

local HINTED = {
  board = { "open", "actions", "delegate", "inbox" },
  inbox = { "open", "actions", "write", "board" },
  session = { "write", "actions", "review", "close" },
  review = { "actions", "close" },
  document = {},
}

---@param view stoneforge.View
---@return stoneforge.Key[]
function M.keys(view)
  return view.editable and EDITING or READING
end

---@param view stoneforge.View
---@return string winbar
function M.bar(view)
  local hint = keys.hint(M.keys(view), { "help", unpack(HINTED[view.kind] or { "start", "more" }) })
  local title, note = "Stoneforge", ""
  if view.id then
    title = view.kind:gsub("^%l", string.upper)
    note = view.editable and "  :w applies your edits" or " %{getline(1)[2:]}"
  end
  return ("  %%#StoneforgeTitle#%s%%#StoneforgeDim#%%<%s %%=%s"):format(title, note, hint)
end

---@param says [string, string][] Actions, each with the words for it
---@return stoneforge.Line
function M.invitation(says)
  local pieces = {}
  for _, said in ipairs(says) do
    local key = keys.shown(vim.iter(READING):find(function(each)
      return each[2] == said[1]
    end))
    if key then
      vim.list_extend(
        pieces,
        { { key, "StoneforgeKey" }, { " " .. said[2] .. "   ", "StoneforgeDim" } }
      )
    end
  end
  return pieces
end

M.delegate = delegate

return M

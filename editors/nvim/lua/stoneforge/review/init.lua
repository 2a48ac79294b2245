-- Reviewing a task's change. An approval is for the commit on the screen, and no other.
local choices = require("stoneforge.choices")
local compose = require("stoneforge.ui.compose")
local layout = require("stoneforge.review.layout")
local message = require("stoneforge.ui.message")
local server = require("stoneforge.server")

local M = {}

---@type stoneforge.Review[]
local reviews = {}

---@param review stoneforge.Review
---@param reload? boolean Whether a newer commit may replace the one on the screen
local function refresh(review, reload)
  local params = { id = review.shown.id, sinceLast = review.since_last }
  server.call(review.root, "review.show", params, function(shown)
    if not layout.is_whole(review) then
      return
    end
    review.stale = not reload and shown.head ~= review.shown.head
    if reload then
      review.shown = shown
      return layout.show_file(review, 1)
    elseif not review.stale then
      shown.base, shown.files = review.shown.base, review.shown.files
      review.shown = shown
    end
    layout.draw(review)
  end, not reload and function() end or nil)
end

---@param review stoneforge.Review
---@return stoneforge.Target?
local function panel_target(review)
  if vim.fn.win_getid() == review.windows.panel then
    return review.targets[vim.fn.line(".")] or {}
  end
end

---@param review stoneforge.Review
---@return stoneforge.Comment[]
local function unsent(review)
  return vim.tbl_filter(function(comment)
    return not comment.sent
  end, review.shown.comments)
end

---@param review stoneforge.Review
---@return boolean
local function refused_as_stale(review)
  if review.stale then
    message.warn("The task has changed since you opened this. Reload first.")
  end
  return review.stale == true
end

---@type table<string, fun(review: stoneforge.Review)>
local actions = {}

function actions.comment(review)
  local target, params = panel_target(review), { id = review.shown.id }
  if refused_as_stale(review) then
    return
  elseif vim.fn.win_getid() == review.windows.old then
    return message.warn("Comments go on the new side, where the agent will read them.")
  end
  local file = review.shown.files[target and (target.file or 0) or review.index]
  params.path = file and file.path
  if file and not target then
    local first, last = vim.fn.line("v"), vim.fn.line(".")
    params.line, params.endLine = math.min(first, last), math.max(first, last)
    vim.cmd("normal! \27")
  end
  compose.open({
    root = review.root,
    title = "Comment on "
      .. (params.path or "the whole change")
      .. (params.line and ":" .. params.line or "")
      .. (params.endLine ~= params.line and "-" .. params.endLine or ""),
    hint = "What is wrong, and what would be right",
    send = function(text, settle)
      if refused_as_stale(review) then
        return settle(false)
      end
      params.text = text
      choices.deliver(review.root, "review.comment", params, settle, function()
        refresh(review)
      end)
    end,
  })
end

function actions.uncomment(review)
  local target, line = panel_target(review), vim.fn.line(".")
  local found = target and target.comment
  for _, comment in ipairs(target and {} or layout.comments_here(review)) do
    local first = comment.line or 1
    if not comment.sent and first <= line and line <= (comment.endLine or first) then
      found = comment
    end
  end
  if not found or found.sent then
    return message.warn("There is no unsent comment here.")
  end
  server.call(review.root, "review.uncomment", { comment = found.id }, function()
    vim.fn.setreg('"', found.text)
    refresh(review)
  end)
end

function actions.approve(review)
  local function approve()
    local params = { id = review.shown.id, commit = review.shown.head }
    server.call(review.root, "task.approve", params, function(result)
      layout.close(review)
      message.news((result.merged and "Landed: " or "Approved: ") .. review.shown.title)
    end)
  end
  local count = #unsent(review)
  if refused_as_stale(review) then
    return
  elseif count == 0 then
    return approve()
  end
  local text = count == 1 and "Your comment has not been sent, and no agent will act on it."
    or ("Your %d comments have not been sent, and no agent will act on them."):format(count)
  local answers = { "Send it back with the comments", "Approve regardless" }
  require("stoneforge.ui.float").ask("Approve", text, answers, function(index)
    if index == 1 then
      actions.send_back(review)
    elseif index == 2 then
      approve()
    end
  end)
end

function actions.send_back(review)
  local count = #unsent(review)
  compose.open({
    root = review.root,
    title = "Request changes: " .. review.shown.title,
    hint = count == 0 and "What should change?"
      or ("Anything to add to your %s?"):format(count == 1 and "comment" or count .. " comments"),
    optional = count > 0,
    send = function(text, settle)
      local params = { id = review.shown.id, message = text ~= "" and text or nil }
      choices.deliver(review.root, "review.request-changes", params, settle, function()
        layout.close(review)
        message.news("Sent back: " .. review.shown.title)
      end)
    end,
  })
end

---@param review stoneforge.Review
---@param step integer
local function turn(review, step)
  local index = (review.wanted or 0) + step
  if not review.shown.files[index] then
    return message.news(step > 0 and "This is the last file." or "This is the first file.")
  end
  layout.show_file(review, index)
end

function actions.next_file(review)
  turn(review, 1)
end

function actions.previous_file(review)
  turn(review, -1)
end

function actions.open(review)
  local target = panel_target(review)
  if target and target.file then
    vim.api.nvim_set_current_win(review.windows.new)
    layout.show_file(review, target.file, target.comment and target.comment.line)
  end
end

function actions.since_last(review)
  if not (review.since_last or review.shown.hasEarlierRound) then
    return message.news("You have judged no earlier round.")
  end
  review.since_last = not review.since_last
  refresh(review, true)
end

function actions.tests(review)
  local tests = review.shown.tests
  if not tests then
    return message.news("It has not been tested yet.")
  end
  local output = vim.trim(tests.output) ~= "" and tests.output or "The tests printed nothing."
  local lines = require("stoneforge.ui.page").lines_of(output)
  require("stoneforge.ui.float").open("Test output", lines)
  vim.fn.cursor(#lines, 1)
end

function actions.quickfix(review)
  require("stoneforge.quickfix").open(review.root, review.shown.id)
end

function actions.reload(review)
  refresh(review, true)
end

actions.close = layout.close

local KEYS = {
  { "c", "comment", "Comment on the line, selection or file", mode = { "n", "x" } },
  { "dc", "uncomment", "Remove the unsent comment here" },
  { "A", "approve", "Approve this commit" },
  { "R", "send_back", "Request changes, sending your comments" },
  { "<Tab>", "next_file", "Go to the next file" },
  { "<S-Tab>", "previous_file", "Go to the previous file" },
  { "<CR>", "open", "Open the file or comment in the panel" },
  { "S", "since_last", "Show only what changed since your last review" },
  { "O", "tests", "Show the output of the tests" },
  { "Q", "quickfix", "List failures and comments in quickfix" },
  { "r", "reload", "Load the task's newest commit" },
  { "q", "close", "Close the review; comments are kept" },
}

---@param review stoneforge.Review
local function follow(review)
  vim.api.nvim_create_autocmd("User", {
    pattern = "StoneforgeChanged",
    callback = function(event)
      if not layout.is_whole(review) then
        return true
      end
      -- Showing work that is still going on takes a snapshot of it: too dear for every change.
      local change, stage = event.data, review.shown.stage
      local submitted = stage and stage ~= "returned" and not review.stale
      local named = vim.list_contains(change.ids or {}, review.shown.id)
      if change.root == review.root and (named or (submitted and change.team)) then
        refresh(review)
      end
    end,
  })
end

---@return stoneforge.Review?
function M.current()
  return vim.iter(reviews):find(function(review)
    return review.tab == vim.api.nvim_get_current_tabpage()
  end)
end

---Leave a review's tab, so that what is opened next does not replace one of its windows.
function M.step_aside()
  if M.current() then
    vim.cmd(vim.fn.tabpagenr() < vim.fn.tabpagenr("$") and "tabnext" or "tabnew")
  end
end

---@param root string
---@param id string
function M.open(root, id)
  server.call(root, "review.show", { id = id }, function(shown)
    reviews = vim.tbl_filter(layout.is_whole, reviews)
    for _, review in ipairs(reviews) do
      if review.root == root and review.shown.id == shown.id then
        vim.api.nvim_set_current_tabpage(review.tab)
        return refresh(review, shown.head ~= review.shown.head)
      end
    end
    local review = { root = root, shown = shown, since_last = false, index = 0, targets = {} }
    review.keys = vim.tbl_map(function(key)
      local function act()
        actions[key[2]](review)
      end
      return { key[1], key[2], key[3], act, mode = key.mode }
    end, KEYS)
    table.insert(reviews, review)
    layout.create(review)
    layout.show_file(review, 1)
    follow(review)
  end)
end

return M

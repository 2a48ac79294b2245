-- The lines of a review's side panel: where it stands, its files, and the comments on each.
local keys = require("stoneforge.ui.keys")
local message = require("stoneforge.ui.message")
local page = require("stoneforge.ui.page")

local M = {}

---@class stoneforge.Comment
---@field id string
---@field text string
---@field author string
---@field commit string
---@field path? string
---@field line? integer
---@field endLine? integer
---@field round integer
---@field sent? boolean

---@class stoneforge.Target
---@field file? integer
---@field comment? stoneforge.Comment

local MARKS = {
  added = { "A ", "StoneforgeAdded" },
  deleted = { "D ", "StoneforgeRemoved" },
  renamed = { "R ", "StoneforgeWorking" },
  modified = { "M ", "StoneforgeWorking" },
}

---@param tests? table
---@return stoneforge.Line
local function verdict(tests)
  if not tests then
    return { { "Not tested yet", "StoneforgeDim" } }
  elseif not tests.passed then
    return { { "✗ Tests failed", "StoneforgeFailed" } }
  elseif tests.flaky then
    return { { "✓ Tests failed, then passed", "StoneforgeNeedsYou" } }
  end
  return {
    { "✓ Tests passed", "StoneforgePassed" },
    { (" in %.1f s"):format(tests.durationMs / 1000), "StoneforgeDim" },
  }
end

---@param review stoneforge.Review
---@return stoneforge.Line[]
---@return table<integer, stoneforge.Target> targets By line
function M.render(review)
  local shown, lines, targets = review.shown, {}, {}
  local function add(line, target)
    if #line > 0 or not review.narrow then
      table.insert(lines, line)
      targets[#lines] = target
    end
  end
  local function add_comments(path, file)
    for _, comment in ipairs(shown.comments) do
      if comment.path == path then
        local place = comment.line and comment.line .. ": " or ""
        add({
          { "  " },
          {
            comment.sent and "○ " or "● ",
            comment.sent and "StoneforgeDim" or "StoneforgeNeedsYou",
          },
          { place .. message.shorten(comment.text, 70), comment.sent and "StoneforgeDim" or nil },
        }, { file = file, comment = comment })
      end
    end
  end
  local function add_pair(first, second)
    if review.narrow then
      return add(vim.list_extend(vim.list_extend(first, { { "   " } }), second))
    end
    add(first)
    add(second)
  end

  local where = ("%s → %s, round %d"):format(shown.id, shown.target, shown.round)
  add_pair({ { shown.title, "StoneforgeTitle" } }, { { where, "StoneforgeDim" } })
  add({})
  local reason = shown.reason:gsub("^%l", string.upper)
  local urgency = shown.stage == "review" and "StoneforgeNeedsYou" or nil
  if review.stale then
    local hint = { { "There is a newer version than this.", "StoneforgeFailed" } }
    local reload = keys.shown({ "r", "reload" })
    add_pair(hint, { { reload or "", "StoneforgeKey" }, { reload and " loads it" or "" } })
  else
    add_pair(verdict(shown.tests), { { reason, urgency } })
  end
  add_comments(nil)

  add({})
  local heading = #shown.files == 1 and "1 file" or #shown.files .. " files"
  add({ { heading .. (review.since_last and " since your last review" or ""), "StoneforgeTitle" } })
  for index, file in ipairs(shown.files) do
    local line = {
      MARKS[file.status] or MARKS.modified,
      { file.path, index == review.index and "StoneforgeCurrent" or nil },
    }
    local function note(holds, text, group)
      if holds then
        table.insert(line, { " " .. text, group })
      end
    end
    note((file.added or 0) > 0, "+" .. (file.added or 0), "StoneforgeAdded")
    note((file.removed or 0) > 0, "-" .. (file.removed or 0), "StoneforgeRemoved")
    note(file.binary, "binary", "StoneforgeDim")
    note(vim.list_contains(shown.protected, file.path), "protected", "StoneforgeNeedsYou")
    add(line, { file = index })
    add_comments(file.path, index)
  end

  if shown.message then
    add({})
    add({ { "Commit message", "StoneforgeTitle" } })
    vim.list_extend(lines, page.lines_of(shown.message))
  end
  return lines, targets
end

return M

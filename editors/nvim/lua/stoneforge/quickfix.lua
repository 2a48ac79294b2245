-- Test failures, conflicts and review comments of unlanded work, in the quickfix list.
local message = require("stoneforge.ui.message")
local server = require("stoneforge.server")

local M = {}

local TYPES = { failure = "E", conflict = "W", comment = "N" }

---@param finding table
---@return vim.quickfix.entry
local function entry(finding)
  return {
    -- Lines count in the task's version of the file, not the checkout's.
    filename = finding.worktree .. "/" .. finding.path,
    module = finding.task .. " " .. finding.path,
    lnum = finding.line,
    end_lnum = finding.endLine ~= finding.line and finding.endLine or nil,
    type = TYPES[finding.kind],
    text = finding.message,
  }
end

---@param root string
---@param task? string
---@param done fun(entries: vim.quickfix.entry[])
local function fetch(root, task, done)
  server.call(root, "review.findings", { limit = 10000 }, function(page)
    done(vim.tbl_map(
      entry,
      vim.tbl_filter(function(finding)
        return not task or finding.task == task
      end, page.items)
    ))
  end)
end

---Keep the list current for as long as it is the one in use.
local function follow(root, task, shown)
  local list = vim.fn.getqflist({ id = 0 }).id
  vim.api.nvim_create_autocmd("User", {
    group = vim.api.nvim_create_augroup("stoneforge.quickfix", {}),
    pattern = "StoneforgeChanged",
    callback = function(event)
      if
        event.data.root == root
        and event.data.team
        and vim.fn.getqflist({ id = 0 }).id == list
      then
        fetch(root, task, function(entries)
          if not vim.deep_equal(entries, shown) then
            shown = entries
            vim.fn.setqflist({}, "u", { id = list, items = entries })
          end
        end)
      end
    end,
  })
end

---@param root string
---@param task? string Only this task's
function M.open(root, task)
  fetch(root, task, function(entries)
    if #entries == 0 then
      return message.news("No failure, conflict or comment is open.")
    end
    vim.fn.setqflist({}, " ", { title = "Stoneforge findings", items = entries })
    follow(root, task, entries)
    require("stoneforge.review").step_aside()
    vim.cmd("botright copen")
  end)
end

return M

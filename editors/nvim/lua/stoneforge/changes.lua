-- What the server reports has changed: kept for the status line, announced, and passed on.
local message = require("stoneforge.ui.message")
local options = require("stoneforge.options")

local M = {}

---@class stoneforge.Summary
---@field leader? string
---@field auto boolean
---@field trusted boolean
---@field target? string
---@field needsYou integer
---@field working integer
---@field queued integer
---@field waiting integer
---@field ready integer
---@field blocked integer
---@field unread integer
---@field todayUsd number

---@class stoneforge.Change
---@field root string
---@field ids? string[]
---@field types? string[]
---@field team boolean
---@field views string[]
---@field summary stoneforge.Summary
---@field attention stoneforge.Item[]
---@field landed { id: string, title: string }[]

---@type table<string, stoneforge.Summary>
local summaries = {}

---A status line asks at every redraw, and finding a root reads the disk.
---@type table<string, string>
local root_by_place = {}

---@return stoneforge.Summary?
function M.summary()
  local place = vim.api.nvim_buf_get_name(0) .. "\n" .. vim.fn.getcwd()
  root_by_place[place] = root_by_place[place] or require("stoneforge.root").current()
  return summaries[root_by_place[place]]
end

---@param name string
---@param data table
local function emit(name, data)
  vim.api.nvim_exec_autocmds("User", { pattern = name, data = data, modeline = false })
end

---@param items stoneforge.Item[]
local function announce(items)
  local text = #items > 1 and #items .. " things need you" or items[1].title .. ": " .. items[1].why
  message.news(text, " (:Stoneforge next)", vim.log.levels.WARN)
end

---@param root string
---@param change stoneforge.Change
function M.receive(root, change)
  change.root = root
  if not vim.deep_equal(summaries[root], change.summary) then
    summaries[root], root_by_place = change.summary, {}
    vim.cmd.redrawstatus({ bang = true })
  end
  for _, uri in ipairs(change.views or {}) do
    require("stoneforge.view.buffer").refresh(uri)
  end
  local attention, landed = change.attention or {}, change.landed or {}
  if options.get().notify then
    if #attention > 0 then
      announce(attention)
    elseif #landed > 0 then
      message.news("Landed: " .. (#landed > 1 and #landed .. " tasks" or landed[1].title))
    end
  end
  emit("StoneforgeChanged", change)
  for _, item in ipairs(attention) do
    emit("StoneforgeAttention", { root = root, item = item })
  end
  for _, task in ipairs(landed) do
    emit("StoneforgeLanded", { root = root, id = task.id, title = task.title })
  end
end

---@param root string
function M.forget(root)
  summaries[root] = nil
  vim.cmd.redrawstatus({ bang = true })
end

return M

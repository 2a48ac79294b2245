-- The user's settings, from `vim.g.stoneforge`.
local M = {}

---@class stoneforge.Options
---@field autostart boolean Start the server on entering a workspace
---@field notify boolean Say when something needs you, and when a task lands
---@field hand_over? boolean Go on in the background after Neovim quits; unset, you are asked once
---@field keys table<string, string|false> Buffer keys by action

---@type stoneforge.Options
local DEFAULTS = { autostart = true, notify = true, keys = {} }

local TYPES = { autostart = "boolean", notify = "boolean", hand_over = "boolean", keys = "table" }

---@return stoneforge.Options options A faulty setting keeps its default
---@return string[] faults
function M.get()
  local given, options, faults = vim.g.stoneforge or {}, vim.deepcopy(DEFAULTS), {}
  if type(given) ~= "table" then
    return options, { "vim.g.stoneforge must be a table" }
  end
  for name, value in pairs(given) do
    if type(value) == TYPES[name] then
      options[name] = value
    else
      local fault = TYPES[name] and "must be a " .. TYPES[name] or "is not a setting"
      table.insert(faults, ("vim.g.stoneforge.%s %s"):format(name, fault))
    end
  end
  return options, faults
end

return M

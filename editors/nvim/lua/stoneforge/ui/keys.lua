-- Keys local to a buffer, and the list of them that `g?` shows.
local M = {}

---@class stoneforge.Key
---@field [1] string The default key
---@field [2] string The action's name, by which `vim.g.stoneforge.keys` changes the key
---@field [3] string What it does
---@field [4] fun()
---@field mode? string[]

---@param key stoneforge.Key
---@return string|false
function M.bound(key)
  local chosen = require("stoneforge.options").get().keys[key[2]]
  return chosen == nil and key[1] or chosen
end

---@param key stoneforge.Key
---@return string? typed With the leader spelled out
function M.shown(key)
  local bound = M.bound(key)
  return bound
      and (bound:gsub("<LocalLeader>", function()
        return vim.fn.keytrans(vim.g.maplocalleader or "\\")
      end))
    or nil
end

---@param title string
---@param keys stoneforge.Key[]
local function explain(title, keys)
  local lines = {}
  for _, key in ipairs(vim.tbl_filter(M.bound, keys)) do
    table.insert(lines, {
      { ("%-9s"):format(M.shown(key)), "StoneforgeKey" },
      { ("%-48s"):format(key[3]) },
      { key[2], "StoneforgeDim" },
    })
  end
  require("stoneforge.ui.float").open(title, lines, ":help stoneforge-keys")
end

---@param buffer integer
---@param title string
---@param keys stoneforge.Key[]
function M.bind(buffer, title, keys)
  local all = vim.list_slice(keys)
  table.insert(all, {
    "g?",
    "help",
    "List these keys",
    function()
      explain(title, all)
    end,
  })
  for _, key in ipairs(vim.tbl_filter(M.bound, all)) do
    local options = { buffer = buffer, nowait = true, desc = key[3] }
    vim.keymap.set(key.mode or "n", M.bound(key), key[4], options)
  end
end

---A reminder of the chief keys, for a 'winbar'.
---@param keys stoneforge.Key[]
---@param names string[]
---@return string
function M.hint(keys, names)
  local parts = {}
  for _, key in ipairs(vim.list_extend(vim.list_slice(keys), { { "g?", "help" } })) do
    if M.bound(key) and vim.list_contains(names, key[2]) then
      local literal = require("stoneforge.ui.page").literal(M.shown(key) --[[@as string]])
      local part = "%%#StoneforgeKey#%s%%#StoneforgeDim# %s"
      table.insert(parts, part:format(literal, (key[2]:gsub("_", " "))))
    end
  end
  return table.concat(parts, "  ") .. " "
end

return M

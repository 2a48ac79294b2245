-- Completion for `:Stoneforge`. It never starts a server.
local server = require("stoneforge.server")

local M = {}

---@param client vim.lsp.Client
---@return string[]
local function operations(client)
  local provider = client.server_capabilities.executeCommandProvider
  return vim.tbl_map(function(command)
    return (command:gsub("^stoneforge%.", ""))
  end, provider and provider.commands or {})
end

---The work in hand, and then the tasks that are ready.
---@param root string
---@return string[]
local function ids(root)
  local status = server.call_now(root, "status", { peek = true }, 1000) or {}
  local ready = server.call_now(root, "task.ready", { limit = 50 }, 1000) or {}
  local found = {}
  for _, rows in ipairs({ status.working, status.queued, status.waiting, ready.items }) do
    for _, row in ipairs(rows) do
      if not vim.list_contains(found, row.id) then
        table.insert(found, row.id)
      end
    end
  end
  return found
end

---@param lead string
---@param line string
---@param position integer
---@return string[]
function M.complete(lead, line, position)
  local all = require("stoneforge.commands").ALL
  local before = line:sub(1, position - #lead):match("%f[%a]St%a*%s+(.-)%s*$") or ""
  local kind, root = all[before] and all[before].complete, require("stoneforge.root").current()
  local client, words = server.client(root), {}
  if before == "" then
    words = vim.fn.sort(vim.tbl_keys(all))
  elseif type(kind) == "table" then
    words = kind
  elseif kind and client and client.initialized then
    words = kind == "id" and ids(root) or vim.fn.sort(operations(client))
  end
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead:lower())
  end, words)
end

return M

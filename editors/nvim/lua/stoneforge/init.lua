-- What a user's configuration may call. Cheap to load and to call: no server is started here.
local M = {}

---@return stoneforge.Summary? summary Nil until a server has reported on this buffer's workspace
function M.summary()
  local changes = package.loaded["stoneforge.changes"]
  return changes and changes.summary()
end

---For example "⚑ 1 needs you · 2 working · $1.84". Empty outside a workspace.
---@return string
function M.statusline()
  local summary = M.summary()
  if not summary then
    return ""
  end
  local parts = {}
  local function count(number, format)
    if number > 0 then
      table.insert(parts, format:format(number))
    end
  end
  count(summary.needsYou, summary.needsYou == 1 and "⚑ %d needs you" or "⚑ %d need you")
  count(summary.working, "%d working")
  count(summary.queued, "%d queued")
  count(summary.waiting, "%d waiting")
  count(summary.unread, "%d unread")
  if #parts == 0 then
    parts = { "agents idle" }
  end
  if summary.auto then
    table.insert(parts, "auto")
  end
  count(summary.todayUsd, "$%.2f")
  return table.concat(parts, " · ")
end

---Call any operation, for the workspace of the current buffer.
---@param operation string
---@param params? table
---@param done? fun(result: any)
---@param failed? fun(error: lsp.ResponseError)
function M.call(operation, params, done, failed)
  local root = require("stoneforge.root").current()
  require("stoneforge.server").call(root, operation, params, done, failed)
end

return M

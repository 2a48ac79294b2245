-- Opening the server's views: the board, the inbox, sessions, tasks, plans and documents.
local server = require("stoneforge.server")

local M = {}

---@class stoneforge.View
---@field kind string board, inbox, session, review, task, plan or document
---@field name string As `view.open` takes it
---@field id? string
---@field editable boolean

---@param path string
---@return stoneforge.View?
function M.at(path)
  local name = vim.fs.normalize(path):match("/%.stoneforge/views/(.+)%.md$") or ""
  local kind, id = name:match("^(%l+)s/([%w.-]+)$")
  if kind or name == "board" or name == "inbox" then
    local editable = kind == "task" or kind == "plan" or kind == "document"
    return { kind = kind or name, name = name, id = id, editable = editable }
  end
end

---@param window integer
---@return boolean
local function is_ordinary(window)
  local buffer = vim.api.nvim_win_get_buf(window)
  return vim.fn.win_gettype(window) == ""
    and not vim.wo[window].winfixbuf
    and not vim.wo[window].diff
    and (vim.bo[buffer].buftype ~= "acwrite" or not vim.wo[window].winfixheight)
end

---@param buffer integer
local function show_here(buffer)
  require("stoneforge.review").step_aside()
  local window = vim.fn.bufwinid(buffer)
  if window ~= -1 then
    return vim.api.nvim_set_current_win(window)
  end
  window =
    vim.iter({ vim.fn.win_getid(), unpack(vim.api.nvim_tabpage_list_wins(0)) }):find(is_ordinary)
  if not window then
    return vim.cmd("tab sbuffer " .. buffer)
  end
  vim.api.nvim_set_current_win(window)
  local trail = vim.b.stoneforge_view and vim.w.stoneforge_trail or {}
  table.insert(trail, vim.api.nvim_get_current_buf())
  vim.w.stoneforge_trail = trail
  vim.cmd("hide buffer " .. buffer)
end

---@param uri string
---@param split? string A command's modifiers, such as `vertical`
function M.present(uri, split)
  local buffer = vim.fn.bufadd(vim.fn.fnamemodify(vim.uri_to_fname(uri), ":."))
  require("stoneforge.view.buffer").refresh(uri)
  if split then
    vim.cmd(("%s sbuffer %d"):format(split, buffer))
  else
    show_here(buffer)
  end
  local kind = vim.b.stoneforge_view and vim.b.stoneforge_view.kind
  if kind == "session" then
    vim.cmd("keepjumps normal! G")
  elseif (kind == "board" or kind == "inbox") and vim.fn.line(".") == 1 then
    vim.fn.search("^- ", "W")
  end
  require("stoneforge.view.patch").fit(0)
end

---@param root string
---@param name string `board`, `inbox` or an id
---@param kind? "session"
---@param split? string
function M.open(root, name, kind, split)
  server.call(root, "view.open", { name = name, kind = kind }, function(opened)
    M.present(opened.uri, split)
  end)
end

---Go back to what the window showed before, or close a window that was made for the view.
function M.leave()
  local trail, here = vim.w.stoneforge_trail or {}, vim.api.nvim_get_current_buf()
  local back = table.remove(trail)
  while back and (back == here or not vim.api.nvim_buf_is_valid(back)) do
    back = table.remove(trail)
  end
  local replaced = vim.w.stoneforge_trail ~= nil
  vim.w.stoneforge_trail = trail
  if back then
    vim.cmd("hide buffer " .. back)
  elseif replaced or not pcall(vim.cmd.hide) then
    vim.cmd("hide enew")
  end
end

return M

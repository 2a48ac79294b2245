-- Which folder a server is started for. Every file of one workspace must give the same answer.
local M = {}

---A linked worktree shares the workspace of its main checkout.
---@param top string
---@return string
local function main_checkout(top)
  local entry = top .. "/.git"
  if vim.fn.filereadable(entry) == 0 then
    return top
  end
  local pointer = vim.fn.readfile(entry, "", 1)[1] or ""
  local main = pointer:match("^gitdir: (.*)/%.git/worktrees/[^/]+$")
  return main and (vim.uv.fs_realpath(main) or vim.uv.fs_realpath(top .. "/" .. main)) or top
end

---@param folder string
---@return boolean
function M.is_workspace(folder)
  -- In the home folder, that name alone is the user's configuration.
  local marker = folder == vim.uv.os_homedir() and "/.stoneforge/sync" or "/.stoneforge"
  return vim.uv.fs_stat(folder .. marker) ~= nil
    or vim.uv.fs_stat(folder .. "/.git/stoneforge/journal.jsonl") ~= nil
end

---The nearest workspace, or else the repository in which one would be set up.
---@param path string
---@return string?
function M.of_file(path)
  if path == "" or path:find("^%a[%w+.-]+://") then
    return nil
  end
  path = vim.fs.normalize(vim.uv.fs_realpath(path) or path)
  local owner = path:match("^(.-)/%.stoneforge/")
  for folder in vim.fs.parents((owner or path) .. "/_") do
    if vim.uv.fs_stat(folder .. "/.git") then
      return main_checkout(folder)
    elseif M.is_workspace(folder) then
      return folder
    end
  end
end

---The folder that a command given in the current buffer is for.
---@return string
function M.current()
  local cwd = vim.fs.normalize(vim.fn.getcwd())
  local name = vim.bo.buftype == "" and vim.api.nvim_buf_get_name(0) or ""
  return vim.b.stoneforge_root or M.of_file(name) or M.of_file(cwd) or cwd
end

return M

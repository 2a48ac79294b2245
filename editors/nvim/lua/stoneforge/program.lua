-- Finding `sf`. A project's own folders are never searched: opening a repository runs nothing.
local M = {}

---@return string[]
function M.default()
  -- Where uv and pipx put it, which a Neovim started from a desktop often lacks on its PATH.
  local installed = vim.fs.normalize("~/.local/bin/sf")
  local elsewhere = vim.fn.executable("sf") == 0 and vim.fn.executable(installed) == 1
  return { elsewhere and installed or "sf", "lsp" }
end

---@return string
function M.install_command()
  local here = vim.fs.normalize(debug.getinfo(1, "S").source:sub(2))
  local checkout = here:match("^(.*)/editors/nvim/lua/")
  local whole = checkout and vim.uv.fs_stat(checkout .. "/pyproject.toml")
  return "uv tool install " .. (whole and vim.fn.shellescape(checkout) or "<a clone of Stoneforge>")
end

---@return string? advice What to do, if the server's program cannot be run
function M.missing()
  local command = vim.lsp.config.stoneforge.cmd
  if type(command) == "table" and vim.fn.executable(command[1]) == 0 then
    return ("`%s` was not found. Install it with: %s"):format(command[1], M.install_command())
  end
end

return M

-- Starting the server unasked, which happens only where a workspace has been set up, and
-- never in a headless script.
local root = require("stoneforge.root")

local M = {}

---@param buffer integer
function M.consider(buffer)
  if not vim.api.nvim_buf_is_valid(buffer) or #vim.api.nvim_list_uis() == 0 then
    return
  end
  local name = vim.fs.normalize(vim.api.nvim_buf_get_name(buffer))
  if name:find("/.git/", 1, true) then
    return -- A Neovim that git opened for a message must not take over the agents.
  end
  local is_file = name ~= "" and vim.bo[buffer].buftype == ""
  local folder = root.of_file(is_file and name or vim.fn.getcwd())
  if folder and root.is_workspace(folder) and require("stoneforge.options").get().autostart then
    require("stoneforge.server").autostart(folder, buffer)
  end
end

return M

-- All that runs at start-up. Nothing else is loaded until a workspace or a command calls for it.
if vim.g.loaded_stoneforge then
  return
end
vim.g.loaded_stoneforge = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("Stoneforge needs Neovim 0.11 or later.", vim.log.levels.WARN)
  return
end

vim.api.nvim_create_user_command("Stoneforge", function(command)
  require("stoneforge.commands").run(command)
end, {
  desc = "Run a team of coding agents",
  nargs = "*",
  range = true,
  complete = function(...)
    return require("stoneforge.completion").complete(...)
  end,
})

for modes, names in pairs({
  n = "board inbox next tasks agents plan session steer review quickfix diagnostic",
  nx = "new delegate ask",
}) do
  for name in names:gmatch("%S+") do
    for mode in modes:gmatch(".") do
      local keys = mode == "x" and ":Stoneforge %s<CR>" or "<Cmd>Stoneforge %s<CR>"
      vim.api.nvim_set_keymap(mode, "<Plug>(stoneforge-" .. name .. ")", keys:format(name), {
        noremap = true,
        silent = true,
        desc = "Stoneforge " .. name,
      })
    end
  end
end

local group = vim.api.nvim_create_augroup("stoneforge", {})

vim.api.nvim_create_autocmd("BufReadCmd", {
  group = group,
  pattern = "*/.stoneforge/views/*.md",
  desc = "Load a Stoneforge view",
  nested = true,
  callback = function(event)
    require("stoneforge.view.buffer").load(event.buf)
  end,
})

local function wake()
  local buffer = vim.api.nvim_get_current_buf()
  -- Later, so that loading vim.lsp never delays the first screen.
  vim.schedule(function()
    require("stoneforge.autostart").consider(buffer)
  end)
end

vim.api.nvim_create_autocmd({ "UIEnter", "BufReadPost", "BufNewFile", "DirChanged" }, {
  group = group,
  desc = "Start Stoneforge in a workspace",
  callback = wake,
})
if vim.v.vim_did_enter == 1 then
  wake()
end

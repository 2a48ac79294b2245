local server = require("stoneforge.server")

---@type vim.lsp.Config
return {
  cmd = require("stoneforge.program").default(),
  root_dir = function(buffer, start)
    local root = require("stoneforge.root").of_file(vim.api.nvim_buf_get_name(buffer))
    if root and server.serves(root) then
      start(root)
    end
  end,
  init_options = {
    liveViews = "disk",
    input = true,
    announce = false,
    handOver = require("stoneforge.options").get().hand_over,
  },
  handlers = require("stoneforge.handlers"),
  commands = {
    -- So that a code action or a lens does what the plugin's own keys do.
    ["stoneforge.choose"] = function(command, context)
      local root = assert(vim.lsp.get_client_by_id(context.client_id)).root_dir --[[@as string]]
      require("stoneforge.choices").take(root, server.plain(command.arguments[1]))
    end,
  },
  on_init = server.on_init,
}

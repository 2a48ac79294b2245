-- `:checkhealth stoneforge`
local health = vim.health

local M = {}

---@return boolean runs
local function check_program()
  local program = require("stoneforge.program")
  local missing, command = program.missing(), vim.lsp.config.stoneforge.cmd
  if missing then
    health.error(missing, "If it is installed elsewhere, see :help stoneforge-server")
    return false
  elseif type(command) ~= "table" or command[#command] ~= "lsp" then
    health.info("The server is started by a command of your own")
    return true
  end
  local asking = vim.list_slice(command, 1, #command - 1)
  local ran = vim.system(vim.list_extend(asking, { "--version" }), { text = true }):wait(20000)
  local path, said = vim.fn.exepath(command[1]), vim.trim(ran.stdout .. ran.stderr)
  -- Other programs have the same name, Salesforce's among them.
  if ran.code ~= 0 or not said:find("^sf, version") then
    health.error(("%s is not Stoneforge's `sf`, or is broken. It says: %s"):format(path, said), {
      "Install it with: " .. program.install_command(),
      "Then name its path: see :help stoneforge-server",
    })
    return false
  end
  health.ok(("%s (%s)"):format(said, path))
  return true
end

---@param root string
local function check_workspace(root)
  local server = require("stoneforge.server")
  health.start("Workspace " .. vim.fn.fnamemodify(root, ":~"))
  local status, error = server.call_now(root, "status", { peek = true }, 20000)
  if not status then
    local log = "The server's log is in " .. vim.lsp.log.get_filename()
    return health.error(error and error.message or "The server does not answer", log)
  end
  health.ok("The server answers")
  if status.trusted then
    health.ok("Trusted")
  else
    health.warn("Not trusted, so no agent runs", "Run :Stoneforge setup")
  end
  health.info(status.leader and "The loop runs in " .. status.leader.host or "No loop is running")
  for _, check in ipairs(server.call_now(root, "doctor", {}, 20000) or {}) do
    local say = ({ ok = health.ok, warning = health.warn })[check.status] or health.error
    say(check.message)
  end
end

function M.check()
  local roots = require("stoneforge.root")
  health.start("Installation")
  local _, faults = require("stoneforge.options").get()
  for _, fault in ipairs(faults) do
    health.warn(fault, "See :help stoneforge-settings")
  end
  if vim.fn.executable("git") == 0 then
    health.error("`git` was not found")
  end
  if not check_program() then
    return
  end
  local folders = { [roots.current()] = true }
  for _, client in ipairs(vim.lsp.get_clients({ name = "stoneforge" })) do
    folders[client.root_dir] = true
  end
  for folder in vim.spairs(folders) do
    if roots.is_workspace(folder) then
      check_workspace(folder)
    else
      health.info(("Nothing is set up in %s. :Stoneforge setup does that"):format(folder))
    end
  end
end

return M

-- The connection to `sf lsp`: one for each workspace, started on demand and again if it dies.
local message = require("stoneforge.ui.message")
local program = require("stoneforge.program")
local roots = require("stoneforge.root")

local M = {}

local RESTARTS, RESTART_WINDOW_MS = 3, 60000

---@class stoneforge.Call
---@field method string
---@field params table
---@field done? fun(result: any)
---@field failed fun(error: lsp.ResponseError)
---@field client? integer Set once it is sent

---@class stoneforge.Connection
---@field client? integer
---@field ran? integer The last client that got as far as answering
---@field calls stoneforge.Call[] Not yet answered, oldest first
---@field deaths number[]

---@type table<string, stoneforge.Connection>
local connections = {}

---@param root string
---@return stoneforge.Connection
local function connection(root)
  connections[root] = connections[root] or { calls = {}, deaths = {} }
  return connections[root]
end

---@param root string
---@return vim.lsp.Client?
function M.client(root)
  for _, client in ipairs(vim.lsp.get_clients({ name = "stoneforge", _uninitialized = true })) do
    if client.root_dir == root and not client:is_stopped() then
      return client
    end
  end
end

---Whether a file under `root` is to be attached. Only `start` starts a server.
---@param root string
---@return boolean
function M.serves(root)
  return M.client(root) ~= nil
end

---@param client vim.lsp.Client
---@param buffer integer
local function attach(client, buffer)
  local is_text = vim.bo[buffer].buftype == "" or vim.b[buffer].stoneforge_view
  local loaded = vim.api.nvim_buf_is_loaded(buffer)
  if loaded and is_text and roots.of_file(vim.api.nvim_buf_get_name(buffer)) == client.root_dir then
    vim.lsp.buf_attach_client(buffer, client.id)
  end
end

---@type fun(root: string, id: integer, crashed: boolean)
local on_exit

---Neovim's own report of a crash is long enough to wait for Enter, and until then no new server
---could start: the agents would stand still while you are away. So it is told of a clean exit.
---@param root string
---@return vim.lsp.ClientConfig
local function config_for(root)
  local config = vim.deepcopy(vim.lsp.config.stoneforge)
  local command, crashed = config.cmd, false
  config.root_dir = root
  config.on_exit = vim.list_extend({
    vim.schedule_wrap(function(_, _, id)
      on_exit(root, id, crashed)
    end),
  }, vim.iter({ config.on_exit }):flatten():totable())
  function config.cmd(dispatchers)
    local tell_neovim = dispatchers.on_exit
    function dispatchers.on_exit(code, signal)
      -- SIGTERM is how Neovim itself forces a server to stop.
      crashed = code ~= 0 or (signal ~= 0 and signal ~= 15)
      tell_neovim(0, 0)
    end
    if type(command) == "function" then
      return command(dispatchers, config)
    end
    local options = { cwd = config.cmd_cwd, env = config.cmd_env, detached = config.detached }
    return vim.lsp.rpc.start(command, dispatchers, options)
  end
  return config
end

---@param root string
---@return vim.lsp.Client?
---@return string? why_not
function M.start(root)
  local client = M.client(root)
  if client then
    return client
  end
  local missing = program.missing()
  if missing then
    return nil, missing
  end
  local id = vim.lsp.start(config_for(root), { attach = false, silent = true })
  client = id and vim.lsp.get_client_by_id(id)
  if not client then
    return nil, "The server could not be started. See :checkhealth stoneforge"
  end
  connection(root).client = id
  vim.lsp.enable("stoneforge")
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    attach(client, buffer)
  end
  return client
end

---Start once. A server that could not start, or that the user stopped, waits for a command.
---@param root string
---@param buffer integer
function M.autostart(root, buffer)
  if not connections[root] then
    connection(root)
    local _, why_not = M.start(root)
    if why_not then
      message.warn(why_not)
    end
  end
  M.attach(root, buffer)
end

---@param root string
---@param buffer integer
function M.attach(root, buffer)
  local client = M.client(root)
  if client then
    attach(client, buffer)
  end
end

---@param state stoneforge.Connection
---@param picked fun(call: stoneforge.Call): boolean
---@return stoneforge.Call[]
local function take(state, picked)
  local taken = vim.tbl_filter(picked, state.calls)
  state.calls = vim.tbl_filter(function(call)
    return not picked(call)
  end, state.calls)
  return taken
end

---JSON's null becomes nil, so that it is false.
---@param value any
---@return any
function M.plain(value)
  if type(value) == "table" then
    for key, inner in pairs(value) do
      value[key] = M.plain(inner)
    end
  end
  if value ~= vim.NIL then
    return value
  end
end

---@param client vim.lsp.Client
local function flush(client)
  local state = connection(client.root_dir)
  for _, call in ipairs(state.calls) do
    if not call.client then
      call.client = client.id
      client:request(call.method, call.params, function(error, result)
        take(state, function(each)
          return each == call
        end)
        if error then
          call.failed(error)
        elseif call.done then
          call.done(M.plain(result))
        end
      end)
    end
  end
end

---@param error lsp.ResponseError
function M.report(error)
  local code = type(error.data) == "table" and error.data.code
  if code == "WORKSPACE_NOT_FOUND" then
    message.warn("Nothing is set up here yet. Run :Stoneforge setup")
  elseif code == "NOT_TRUSTED" then
    message.warn("This workspace is not trusted yet. Run :Stoneforge setup")
  else
    message.error(error.message)
  end
end

---Call an operation such as `task.create`, or one of the server's own methods.
---@param root string
---@param name string
---@param params? table
---@param done? fun(result: any)
---@param failed? fun(error: lsp.ResponseError) By default, the error is shown
function M.call(root, name, params, done, failed)
  failed = failed or M.report
  local client, why_not = M.start(root)
  if not client then
    return failed({ code = 0, message = why_not })
  end
  table.insert(connection(root).calls, {
    method = "stoneforge/" .. name:gsub("%.", "/"),
    params = vim.tbl_extend("keep", params or {}, { workspace = vim.uri_from_fname(root) }),
    done = done,
    failed = failed,
  })
  if client.initialized then
    flush(client)
  else
    vim.api.nvim_echo({ { "Starting Stoneforge…" } }, false, {})
  end
end

---For completion and health checks, which cannot wait for a callback.
---@param root string
---@param name string
---@param params table
---@param timeout_ms integer
---@return any result
---@return lsp.ResponseError? error Both are nil if the answer is slow
function M.call_now(root, name, params, timeout_ms)
  local answer
  M.call(root, name, params, function(result)
    answer = { result = result }
  end, function(error)
    answer = { error = error }
  end)
  vim.wait(timeout_ms, function()
    return answer ~= nil
  end, 5)
  return answer and answer.result, answer and answer.error
end

M.on_init = vim.schedule_wrap(function(client)
  local state = connection(client.root_dir)
  state.client, state.ran = client.id, client.id -- `:lsp restart` too gets here.
  if #state.calls > 0 then
    vim.api.nvim_echo({ { "" } }, false, {})
    flush(client)
  end
end)

---@param root string
---@param state stoneforge.Connection
local function revive(root, state)
  local now = vim.uv.now()
  state.deaths = vim.tbl_filter(function(at)
    return now - at < RESTART_WINDOW_MS
  end, state.deaths)
  table.insert(state.deaths, now)
  if #state.deaths > RESTARTS then
    message.error("The server keeps stopping. See :checkhealth stoneforge")
  else
    message.news("Stoneforge's server stopped, and was started again.")
    M.start(root)
  end
end

function on_exit(root, id, crashed)
  local state = connection(root)
  local current, ran = state.client == id, state.ran == id
  if vim.v.exiting ~= vim.NIL then
    return
  end
  local why = ran and "The server stopped before it answered."
    or "The server did not start. See :checkhealth stoneforge"
  local lost = take(state, function(call)
    return call.client == id or (current and not call.client)
  end)
  if current then
    require("stoneforge.changes").forget(root)
    if crashed and ran then
      revive(root, state)
    elseif crashed and #lost == 0 then
      message.error(why)
    end
  end
  for _, call in ipairs(lost) do
    call.failed({ code = 0, message = why })
  end
end

---@param root string
function M.restart(root)
  local old, state = M.client(root), connection(root)
  state.deaths = {}
  if old then
    old:stop()
  end
  local _, why_not = M.start(root)
  if why_not then
    return message.error(why_not)
  end
  message.news("Stoneforge's server was restarted.")
end

return M

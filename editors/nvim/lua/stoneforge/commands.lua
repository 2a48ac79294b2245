-- `:Stoneforge` and its subcommands.
local choices = require("stoneforge.choices")
local message = require("stoneforge.ui.message")
local pickers = require("stoneforge.pickers")
local server = require("stoneforge.server")
local view = require("stoneforge.view")
local writing = require("stoneforge.writing")

local M = {}

---@class stoneforge.Invocation
---@field root string
---@field words string What follows the subcommand
---@field place stoneforge.Place The range; empty if none was given
---@field split? string Modifiers that ask for a new window

---@class stoneforge.Subcommand
---@field run fun(given: stoneforge.Invocation)
---@field complete? "id"|"operation"|string[]

---The id that was typed, or is under the cursor, or that the buffer is about.
---@param given stoneforge.Invocation
---@return string?
local function subject(given)
  if given.words ~= "" then
    return given.words
  end
  local review, shown = require("stoneforge.review").current(), vim.b.stoneforge_view
  return review and review.shown.id
    or shown and shown.id
    or (vim.fn.getline("."):match("%f[%w]el%-%w[%w.]*") or ""):match("^.*%w")
end

---@param sections string[] Where to look if no task is named
---@param prompt string
---@param act fun(given: stoneforge.Invocation, id: string)
---@return stoneforge.Subcommand
local function on_work(sections, prompt, act)
  local function run(given)
    local id = subject(given)
    if id then
      return act(given, id)
    end
    pickers.work(given.root, sections, prompt, function(chosen)
      act(given, chosen)
    end)
  end
  return { run = run, complete = "id" }
end

---@param name string
---@return stoneforge.Subcommand
local function showing(name)
  return {
    run = function(given)
      view.open(given.root, name, nil, given.split)
    end,
  }
end

---@param name string
---@return stoneforge.Subcommand
local function browsing(name)
  return {
    run = function(given)
      pickers.browse(given.root, pickers.LISTS[name])
    end,
  }
end

---@param operation string
local function running(operation)
  return function(given, id)
    choices.run(given.root, operation, id)
  end
end

local ALL = { "working", "queued", "waiting", "landed" }

---@type table<string, stoneforge.Subcommand>
M.ALL = {
  board = showing("board"),
  inbox = showing("inbox"),
  agents = browsing("agents"),
  plans = browsing("plans"),
  session = on_work(ALL, "Session", function(given, id)
    view.open(given.root, id, "session", given.split)
  end),
  review = on_work({ "queued", "working", "waiting", "landed" }, "Review", function(given, id)
    require("stoneforge.review").open(given.root, id)
  end),
  steer = on_work({ "working", "waiting" }, "Steer", function(given, id)
    writing.steer(given.root, id)
  end),
  stop = on_work({ "working" }, "Stop", running("session.stop")),
  resume = on_work({ "waiting" }, "Resume", running("session.resume")),
  takeover = on_work({ "working", "waiting" }, "Take over", function(given, id)
    server.call(given.root, "task.open", { id = id }, function(opened)
      vim.cmd.tabnew()
      vim.cmd("silent tcd " .. vim.fn.fnameescape(opened.worktree))
      local env = next(opened.env) and opened.env or nil
      vim.fn.jobstart(opened.command or vim.o.shell, { term = true, env = env })
      vim.cmd.startinsert()
    end)
  end),
}

---@param name string
---@param run fun(given: stoneforge.Invocation)
---@param complete? "id"|"operation"|string[]
local function define(name, run, complete)
  M.ALL[name] = { run = run, complete = complete }
end

define("setup", function(given)
  server.call(given.root, "setup", {}, function(result)
    local ready = "Ready. :Stoneforge plan takes a goal, and :Stoneforge delegate a task."
    message.news(result.trusted and ready or "Set up, but not trusted: no agent will run.")
  end)
end)

define("next", function(given)
  server.call(given.root, "attention.list", { limit = 1 }, function(page)
    if page.total == 0 then
      return message.news("Nothing needs you.")
    end
    choices.attend(given.root, page.items[1])
  end)
end)

define("tasks", function(given)
  pickers.browse(given.root, pickers.tasks(given.words))
end, pickers.STATES)

define("search", function(given)
  if given.words == "" then
    return message.warn("Say what to look for: :Stoneforge search WORDS")
  end
  pickers.browse(given.root, pickers.search(given.words))
end)

define("open", function(given)
  local id = subject(given)
  if not id then
    return pickers.browse(given.root, pickers.tasks(""))
  end
  view.open(given.root, id, nil, given.split)
end, "id")

define("new", function(given)
  writing.task(given.root, given.place, false, given.words)
end)

define("delegate", function(given)
  local shown, line = vim.b.stoneforge_view, vim.fn.line(".")
  local bare = given.words == "" and not given.place.uri
  local comment = bare
    and vim.fn.getline("."):find("%f[%w]TODO%f[%W]")
    and writing.place(line, line)
  if given.words:find("^el%-[%w.]+$") then
    choices.run(given.root, "task.delegate", given.words)
  elseif bare and shown and shown.editable then
    require("stoneforge.view.actions").delegate()
  elseif comment then
    writing.delegate_comment(given.root, comment)
  else
    writing.task(given.root, given.place, true, given.words)
  end
end, "id")

define("diagnostic", function(given)
  writing.from_diagnostic(given.root)
end)

define("plan", function(given)
  writing.goal(given.root, given.words)
end)

define("ask", function(given)
  writing.question(given.root, given.place, given.words)
end)

define("quickfix", function(given)
  require("stoneforge.quickfix").open(given.root, given.words ~= "" and given.words or nil)
end, "id")

define("auto", function(given)
  local operation = ({ on = "daemon.start", off = "daemon.stop" })[given.words:lower()]
  if not operation then
    return message.warn("Say which: :Stoneforge auto on, or :Stoneforge auto off")
  end
  choices.run(given.root, operation)
end, { "on", "off" })

define("call", function(given)
  local operation, rest = given.words:match("^(%S*)%s*(.*)$")
  local parsed, params = true, { id = rest ~= "" and rest or nil }
  if rest:find("^{") then
    parsed, params = pcall(vim.json.decode, rest)
  end
  if operation == "" or not parsed then
    return message.warn("Name an operation, then an id or a JSON object: call task.revert ID")
  end
  server.call(given.root, operation, params, function(result)
    if type(result) == "table" and type(result.message) == "string" and result.id then
      return message.news(result.message)
    end
    local lines = require("stoneforge.ui.page").lines_of(vim.inspect(result))
    vim.bo[require("stoneforge.ui.float").open(operation, lines)].syntax = "lua"
  end)
end, "operation")

define("restart", function(given)
  server.restart(given.root)
end)

---@param command vim.api.keyset.create_user_command.command_args
function M.run(command)
  local name, words = command.args:match("^%s*(%S*)%s*(.-)%s*$")
  local subcommand = M.ALL[name == "" and "board" or name:lower()]
  if not subcommand then
    return message.error(("There is no :Stoneforge %s. See :help :Stoneforge"):format(name))
  end
  local place = command.range > 0 and writing.place(command.line1, command.line2)
  if place == nil then
    return message.warn("Only lines of a file can go with a task or a question.")
  end
  local mods = command.smods
  local split = mods.vertical or mods.horizontal or mods.tab >= 0 or mods.split ~= ""
  subcommand.run({
    root = require("stoneforge.root").current(),
    words = words,
    place = place or {},
    split = split and command.mods or nil,
  })
end

return M

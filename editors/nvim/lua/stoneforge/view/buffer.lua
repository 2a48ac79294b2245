-- A view's buffer. It reads and writes its file itself, so Neovim never asks about the changes
-- that the server makes to the file.
local actions = require("stoneforge.view.actions")
local keys = require("stoneforge.ui.keys")
local page = require("stoneforge.ui.page")
local patch = require("stoneforge.view.patch")
local server = require("stoneforge.server")
local views = require("stoneforge.view")

local M = {}

local namespace = vim.api.nvim_create_namespace("stoneforge.view")

---@param buffer integer
---@return string[]?
local function read(buffer)
  local found, lines = pcall(vim.fn.readfile, vim.api.nvim_buf_get_name(buffer))
  return found and #lines > 0 and lines or nil
end

local INVITATIONS = {
  board = { { "create", "creates a task" }, { "plan", "gives the director a goal" } },
  inbox = { { "open", "answers" }, { "write", "replies" } },
  session = { { "write", "writes to the agent" } },
}

---Mark what needs you. And where the file tells those with no plugin to type in it, name keys.
---@param buffer integer
---@param view stoneforge.View
local function decorate(buffer, view)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  local lines = vim.api.nvim_buf_get_lines(buffer, 0, -1, false)
  local in_session, first = view.kind == "session", 1
  if in_session then -- Above its last rule, the words are the agent's.
    first = #lines
    while first > 1 and lines[first] ~= "---" do
      first = first - 1
    end
  end
  local function mark(number, column, options)
    vim.api.nvim_buf_set_extmark(buffer, namespace, number - 1, column, options)
  end
  local function cover(number, column, says)
    mark(number, column, {
      end_col = #lines[number],
      conceal = "",
      virt_text = actions.invitation(says),
      virt_text_pos = "overlay",
    })
  end
  local asking = in_session
  for number = first, #lines do
    local line = lines[number]
    local kind = line:match("^%- %*%*[^*]+%*%*")
    if line:find("^## ") then
      asking = line:find("^## Needs you") ~= nil
    elseif kind and asking then
      local hint = in_session and actions.invitation({ { "open", "opens it" } }) or nil
      mark(number, 2, { end_col = #kind, hl_group = "StoneforgeNeedsYou", virt_text = hint })
    elseif line:find("^T.*ype .*code action") and INVITATIONS[view.kind] then
      cover(number, 0, INVITATIONS[view.kind])
    elseif actions.rest(line) then
      cover(number, line:find("`") - 1, { { "open", "lists all" } })
    end
  end
end

---@param buffer integer
local function refresh(buffer)
  local view = vim.b[buffer].stoneforge_view
  local lines = view and not vim.bo[buffer].modified and read(buffer)
  if lines then
    patch.apply(buffer, lines, view.kind == "session")
    if not view.editable then
      decorate(buffer, view)
    end
  end
end

---Take up what the file now holds, unless the buffer has edits.
---@param uri string
function M.refresh(uri)
  local buffer = vim.uri_to_bufnr(uri)
  if vim.api.nvim_buf_is_loaded(buffer) then
    refresh(buffer)
  end
end

---@param buffer integer
---@param file string
local function write(buffer, file)
  vim.fn.writefile(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), file, "p")
  if file == vim.api.nvim_buf_get_name(buffer) then
    vim.bo[buffer].modified = false
    vim.api.nvim_exec_autocmds("BufWritePost", { buffer = buffer, modeline = false })
  end
end

---@param view stoneforge.View
local function dress_window(view)
  local options = { winbar = actions.bar(view), wrap = true, linebreak = true, breakindent = true }
  page.set_local(0, options)
  if not view.editable then
    page.set_local(0, {
      number = false,
      relativenumber = false,
      signcolumn = "yes:1",
      foldenable = false,
      list = false,
      spell = false,
      colorcolumn = "",
      cursorline = view.kind ~= "session",
      breakindentopt = "list:-1",
      conceallevel = 2,
      concealcursor = "nc",
    })
  end
end

---For `BufReadCmd`.
---@param buffer integer
function M.load(buffer)
  local path, options = vim.api.nvim_buf_get_name(buffer), vim.bo[buffer]
  local view, root = views.at(path), require("stoneforge.root").of_file(path)
  local undolevels = options.undolevels
  -- Agents write much of this text, and must not set options by it.
  options.modeline, options.undolevels, options.modifiable = false, -1, true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, read(buffer) or {})
  options.undolevels, options.modified = undolevels, false
  if not (view and root) then
    return
  end
  vim.b[buffer].stoneforge_view, vim.b[buffer].stoneforge_root = view, root

  local group = vim.api.nvim_create_augroup("stoneforge.view", { clear = false })
  vim.api.nvim_clear_autocmds({ group = group, buffer = buffer })
  local function on(event, callback)
    vim.api.nvim_create_autocmd(event, { group = group, buffer = buffer, callback = callback })
  end
  on("BufWinEnter", function()
    dress_window(view)
  end)
  if view.editable then
    options.buftype, options.buflisted, options.filetype = "acwrite", true, "markdown"
    on("BufWriteCmd", function(event)
      write(buffer, event.match)
    end)
  else
    -- Unloaded when hidden, so that the server keeps up only what is on the screen.
    options.buftype, options.bufhidden, options.buflisted = "nowrite", "unload", false
    options.modifiable, options.swapfile, options.undolevels = false, false, -1
    options.formatlistpat, options.filetype = [[^\s*[->] ]], "stoneforge"
    decorate(buffer, view)
    vim.diagnostic.enable(false, { bufnr = buffer }) -- They would repeat the rows.
  end
  keys.bind(buffer, (view.kind:gsub("^%l", string.upper)), actions.keys(view))
  vim.schedule(function()
    if vim.api.nvim_buf_is_loaded(buffer) then
      server.start(root)
      server.attach(root, buffer)
    end
  end)
end

return M

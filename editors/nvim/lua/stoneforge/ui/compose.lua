-- The buffer in which tasks, replies and comments are written. Text is kept until it has arrived.
local keys = require("stoneforge.ui.keys")
local message = require("stoneforge.ui.message")
local page = require("stoneforge.ui.page")

local M = {}

local namespace = vim.api.nvim_create_namespace("stoneforge.compose")

---@class stoneforge.Draft
---@field root string
---@field title string
---@field hint? string Shown while the buffer is empty
---@field text? string
---@field optional? boolean Whether it may be sent empty
---@field send fun(text: string, settle: fun(arrived: boolean))
---@field other? { name: string, description: string, send: fun(text: string, settle: function) }
---@field dropped? fun() Called if the buffer goes with nothing sent

---@param buffer integer
---@return string
local function text_of(buffer)
  return vim.trim(table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\n"))
end

---@param buffer integer
---@param hint? string
local function show_hint(buffer, hint)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  if hint and vim.api.nvim_buf_get_offset(buffer, vim.api.nvim_buf_line_count(buffer)) <= 1 then
    vim.api.nvim_buf_set_extmark(buffer, namespace, 0, 0, {
      virt_text = { { hint, "StoneforgeDim" } },
      virt_text_pos = "overlay",
    })
  end
end

---@param draft stoneforge.Draft
function M.open(draft)
  local buffer, origin = vim.api.nvim_create_buf(false, true), vim.api.nvim_get_current_win()
  vim.api.nvim_buf_set_name(buffer, "stoneforge://" .. buffer .. "/compose")
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(draft.text or "", "\n"))
  vim.b[buffer].stoneforge_root = draft.root
  vim.bo[buffer].buftype, vim.bo[buffer].modified = "acwrite", false
  local bound, sending, arrived = {}, false, false

  local function show()
    local window = vim.api.nvim_open_win(buffer, true, { split = "below", win = -1, height = 9 })
    local bar = " %%#StoneforgeTitle#%%<%s%%* %%=%s"
    local hint = keys.hint(bound, { "send", "help", draft.other and draft.other.name })
    page.set_local(window, {
      winbar = bar:format(page.literal(draft.title), hint),
      wrap = true,
      linebreak = true,
      winfixheight = true,
      diff = false,
      scrollbind = false,
      cursorbind = false,
      foldenable = false,
      foldcolumn = "0",
    })
  end

  local function close()
    local focused = vim.api.nvim_get_current_buf() == buffer
    vim.api.nvim_buf_delete(buffer, { force = true })
    if focused and vim.api.nvim_win_is_valid(origin) then
      vim.api.nvim_set_current_win(origin)
    end
  end

  ---The window goes at once, since the answer may be a question of the server's.
  local function submit(send)
    local text = text_of(buffer)
    if sending then
      return
    elseif text == "" and not draft.optional then
      return message.warn("There is nothing to send.")
    end
    sending, vim.bo[buffer].modified, vim.bo[buffer].bufhidden = true, false, "hide"
    vim.cmd.stopinsert()
    vim.schedule(function()
      for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
        pcall(vim.api.nvim_win_hide, window) -- Fails for the last window, which then stays.
      end
      if vim.api.nvim_win_is_valid(origin) then
        vim.api.nvim_set_current_win(origin)
      end
      send(text, function(success)
        sending, arrived = false, success
        if not vim.api.nvim_buf_is_valid(buffer) then
          return
        elseif success then
          return close()
        end
        vim.bo[buffer].modified = text ~= ""
        show()
      end)
    end)
  end

  local function action(send)
    return function()
      submit(send)
    end
  end
  local either = { "n", "i" }
  bound = {
    { "<C-s>", "send", "Send it, as :write does", action(draft.send), mode = either },
    {
      "q",
      "close",
      "Close, if nothing is written",
      function()
        if vim.bo[buffer].modified and text_of(buffer) ~= "" then
          return message.warn("Send this with :w, or drop it with :q!")
        end
        close()
      end,
    },
  }
  local other = draft.other
  if other then
    table.insert(bound, 2, { "<C-g>", other.name, other.description, action(other.send) })
    bound[2].mode = either
  end

  local function on(events, callback)
    vim.api.nvim_create_autocmd(events, { buffer = buffer, callback = callback })
  end
  on("BufWriteCmd", function(event)
    if event.match == vim.api.nvim_buf_get_name(buffer) then
      submit(draft.send)
    else
      vim.fn.writefile(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), event.match)
    end
  end)
  on({ "TextChanged", "TextChangedI" }, function()
    show_hint(buffer, draft.hint)
  end)
  on("QuitPre", function()
    -- Were it merely hidden, :q would seem to have dropped the text, and :q! would keep it.
    vim.bo[buffer].bufhidden = sending and "hide" or "wipe"
  end)
  on("BufWipeout", function()
    if draft.dropped and not (arrived or sending) then
      vim.schedule(draft.dropped)
    end
  end)

  show()
  vim.bo[buffer].filetype = "markdown"
  keys.bind(buffer, draft.title, bound)
  show_hint(buffer, draft.hint)
  vim.cmd.startinsert({ bang = true })
end

return M

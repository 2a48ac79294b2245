-- A floating window for something to read, which may end in a choice.
local message = require("stoneforge.ui.message")
local page = require("stoneforge.ui.page")

local M = {}

---@param title string
---@param lines stoneforge.Line[]
---@param footer? string
---@return integer buffer
---@return integer window
function M.open(title, lines, footer)
  local buffer = page.create(vim.b.stoneforge_root)
  page.draw(buffer, lines)
  footer = " " .. (footer or "q closes") .. " "
  local width = math.max(#footer, vim.fn.strdisplaywidth(title)) + 2
  for _, line in ipairs(vim.api.nvim_buf_get_lines(buffer, 0, -1, false)) do
    width = math.max(width, vim.fn.strdisplaywidth(line) + 2)
  end
  width = math.max(math.min(width, 92, vim.o.columns - 4), 10)
  local place = { relative = "editor", col = math.floor((vim.o.columns - width) / 2) - 1 }
  local window = vim.api.nvim_open_win(
    buffer,
    true,
    vim.tbl_extend("error", place, {
      row = 0,
      width = width,
      height = 1,
      style = "minimal",
      border = vim.o.winborder == "" and "rounded" or nil,
      title = " " .. message.shorten(title, width - 2) .. " ",
      footer = { { footer, "FloatBorder" } },
      footer_pos = "right",
    })
  )
  page.set_local(window, {
    wrap = true,
    linebreak = true,
    breakindent = true,
    foldenable = false,
    statuscolumn = " ",
    winbar = "",
  })
  local needed = vim.api.nvim_win_text_height(window, {}).all
  place.height = math.max(math.min(needed, vim.o.lines - 5), 1)
  place.row = math.max(math.floor((vim.o.lines - place.height) / 2) - 2, 0)
  vim.api.nvim_win_set_config(window, place)

  local function close()
    if vim.api.nvim_win_is_valid(window) then
      vim.api.nvim_win_close(window, true)
    end
  end
  vim.keymap.set("n", "q", close, { buffer = buffer, nowait = true })
  vim.keymap.set("n", "<Esc>", close, { buffer = buffer })
  vim.api.nvim_create_autocmd("WinLeave", { buffer = buffer, callback = vim.schedule_wrap(close) })
  return buffer, window
end

---For a question too long for the one-line prompt of a picker. The cursor starts on the text, so
---that a stray Enter chooses nothing.
---@param title string
---@param text string
---@param answers string[]
---@param chosen fun(index?: integer) Called once
function M.ask(title, text, answers, chosen)
  local lines = page.lines_of(text)
  table.insert(lines, {})
  local above = #lines
  for index, answer in ipairs(answers) do
    table.insert(lines, { { index .. "  ", "StoneforgeKey" }, { answer } })
  end
  local range = #answers > 1 and "1-" .. #answers or "1"
  local buffer, window = M.open(title, lines, range .. " chooses, q closes")
  vim.bo[buffer].filetype = "stoneforge-question"
  local picked
  local function pick(index)
    if answers[index] then
      picked = index
      vim.api.nvim_win_close(window, true)
    end
  end
  for index = 1, math.min(#answers, 9) do
    vim.keymap.set("n", tostring(index), function()
      pick(index)
    end, { buffer = buffer, nowait = true })
  end
  vim.keymap.set("n", "<CR>", function()
    pick(vim.fn.line(".") - above)
  end, { buffer = buffer })
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = buffer,
    callback = vim.schedule_wrap(function()
      chosen(picked)
    end),
  })
end

return M

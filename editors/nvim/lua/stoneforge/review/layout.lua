-- A review's tab page: the panel, and one file in diff mode.
local keys = require("stoneforge.ui.keys")
local page = require("stoneforge.ui.page")
local panel = require("stoneforge.review.panel")
local server = require("stoneforge.server")
local sides = require("stoneforge.review.sides")

local M = {}

---@class stoneforge.Review
---@field root string
---@field shown table The result of `review.show` that is on the screen
---@field since_last boolean
---@field stale? boolean Whether the task has moved on from `shown.head`
---@field index integer Of the file on the screen, or 0
---@field wanted? integer Of the file being fetched
---@field narrow boolean Whether the panel is above the file, for want of room beside it
---@field tab integer
---@field windows { panel: integer, old: integer, new: integer }
---@field targets table<integer, stoneforge.Target>
---@field keys stoneforge.Key[]

---@param review stoneforge.Review
---@return boolean
function M.is_whole(review)
  return vim.iter(review.windows):all(function(_, window)
    return vim.api.nvim_win_is_valid(window)
  end)
end

---@param review stoneforge.Review
function M.close(review)
  if not vim.api.nvim_tabpage_is_valid(review.tab) then
    return
  elseif #vim.api.nvim_list_tabpages() == 1 then
    vim.cmd.tabnew()
  end
  vim.cmd.tabclose(vim.api.nvim_tabpage_get_number(review.tab))
end

---Neovim keeps the two sides level only as one of them scrolls, so scroll one, and back.
---@param review stoneforge.Review
local function level(review)
  vim.api.nvim_win_call(review.windows.new, function()
    local place = vim.fn.winsaveview()
    vim.cmd("keepjumps normal! gg")
    vim.fn.winrestview(place)
    vim.cmd("normal! zv")
  end)
end

---@param review stoneforge.Review
function M.create(review)
  local list = page.create(review.root)
  vim.api.nvim_buf_set_name(list, "stoneforge://review/" .. review.shown.id)
  -- Before the current tab, since closing a tab goes to the one on its right.
  vim.cmd("-tab sbuffer " .. list)
  review.tab, review.windows = vim.api.nvim_get_current_tabpage(), { panel = vim.fn.win_getid() }
  for _, side in ipairs({ "old", "new" }) do
    review.windows[side] =
      vim.api.nvim_open_win(page.create(review.root), true, { split = "right" })
  end
  local narrow = vim.o.columns < 160
  review.narrow = narrow
  vim.api.nvim_win_call(review.windows.panel, function()
    vim.cmd(narrow and "wincmd K" or "vertical resize 36")
  end)
  page.set_local(review.windows.panel, {
    number = false,
    relativenumber = false,
    signcolumn = "no",
    list = false,
    spell = false,
    wrap = true,
    linebreak = true,
    breakindent = true,
    winfixwidth = true,
    winfixheight = narrow,
    winfixbuf = true,
    winbar = keys.hint(review.keys, { "approve", "send_back", "help" }),
  })
  vim.cmd.wincmd("=")
  vim.bo[list].filetype = "stoneforge-review"
  keys.bind(list, "Review", review.keys)
  vim.api.nvim_create_autocmd("WinResized", {
    callback = function()
      if not M.is_whole(review) then
        return true
      elseif vim.list_contains(vim.v.event.windows or {}, review.windows.new) then
        level(review)
      end
    end,
  })
  for _, window in pairs(review.windows) do
    vim.api.nvim_create_autocmd("WinClosed", {
      pattern = tostring(window),
      once = true,
      callback = vim.schedule_wrap(function()
        M.close(review)
      end),
    })
  end
end

---The comments that belong under the lines on the screen.
---@param review stoneforge.Review
---@return stoneforge.Comment[]
function M.comments_here(review)
  local file = review.shown.files[review.index]
  return vim.tbl_filter(function(comment)
    return file ~= nil and comment.path == file.path and comment.commit == review.shown.head
  end, review.shown.comments)
end

---@param review stoneforge.Review
function M.draw(review)
  local lines
  lines, review.targets = panel.render(review)
  page.draw(vim.api.nvim_win_get_buf(review.windows.panel), lines)
  if review.narrow then
    local height = math.min(#lines + 1, math.floor(vim.o.lines / 3))
    vim.api.nvim_win_set_height(review.windows.panel, height)
  end
  sides.annotate(review.windows.old, review.windows.new, M.comments_here(review))
end

---@param review stoneforge.Review
---@param index integer
---@param texts { old: string, new: string }
local function display(review, index, texts)
  local shown, windows = review.shown, review.windows
  local file = shown.files[index] or { path = "No difference" }
  local paths = { old = file.oldPath or file.path, new = file.path }
  local bars = {
    old = "%#StoneforgeDim#" .. (review.since_last and "last round" or page.literal(shown.target)),
    new = ("%%#StoneforgeDim#%d of %d"):format(index, #shown.files),
  }
  local hint = keys.hint(review.keys, { "comment", #shown.files > 1 and "next_file" or nil })
  vim.api.nvim_win_call(windows.new, function()
    vim.cmd("diffoff!")
  end)
  for _, side in ipairs({ "old", "new" }) do
    local buffer = sides.create(review.root, paths[side], texts[side])
    vim.api.nvim_win_set_buf(windows[side], buffer)
    keys.bind(buffer, "Review", review.keys)
    vim.api.nvim_win_call(windows[side], vim.cmd.diffthis)
    local bar, absent = "%s%%* %%<%s %%=%s", side == "old" and file.status == "added"
    page.set_local(windows[side], {
      number = true,
      foldcolumn = "0",
      winbar = bar:format(
        bars[side],
        absent and "" or page.literal(paths[side]),
        side == "new" and hint or ""
      ),
    })
  end
  -- A side with nothing in it needs no room.
  local both = vim.api.nvim_win_get_width(windows.old) + vim.api.nvim_win_get_width(windows.new)
  local share = ({ added = 0.1, deleted = 0.7 })[file.status] or 0.5
  vim.api.nvim_win_set_width(windows.old, math.floor(both * share))
  review.index = index
  M.draw(review)
  for line, target in pairs(review.targets) do
    if target.file == index and not target.comment and vim.fn.win_getid() ~= windows.panel then
      vim.api.nvim_win_set_cursor(windows.panel, { line, 0 })
    end
  end
end

---@param review stoneforge.Review
---@param line? integer By default, the first change
function M.go_to(review, line)
  vim.api.nvim_win_call(review.windows.new, function()
    vim.fn.cursor(line or 1, 1)
    if not line and vim.fn.diff_hlID(1, 1) == 0 and vim.fn.diff_filler(1) == 0 then
      vim.cmd("silent! normal! ]c")
    end
    vim.cmd("normal! zvzz")
  end)
  level(review)
end

---@param review stoneforge.Review
---@param index integer
---@param line? integer
function M.show_file(review, index, line)
  local shown, texts = review.shown, {}
  local file = shown.files[index]
  review.wanted = index
  if not file or file.binary then
    local note = file and "This file is binary." or ""
    return display(review, file and index or 0, { old = note, new = note })
  end
  for side, params in pairs({
    old = { commit = shown.base, path = file.oldPath or file.path },
    new = { commit = shown.head, path = file.path },
  }) do
    server.call(review.root, "review.file", params, function(found)
      texts[side] = found.text
      local current = review.wanted == index and review.shown.head == shown.head
      if texts.old and texts.new and current and M.is_whole(review) then
        display(review, index, texts)
        M.go_to(review, line)
      end
    end)
  end
end

return M

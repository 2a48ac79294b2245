-- Changing a buffer to a new text by its differences alone, so that the reader keeps their place.
local M = {}

local diff = vim.text.diff or vim.diff

---@param line string
---@return string? id What a row of a list is about
local function subject(line)
  return line:match("^%- (el%-[%w.]+)") or line:match("^%- %*%*%a+%*%* (el%-[%w.]+)")
end

---@param window integer
---@param old string[]
---@param follow boolean
---@return fun(new: string[]) restore
local function keep_place(window, old, follow)
  local line, column = unpack(vim.api.nvim_win_get_cursor(window))
  local first = line
  while first > 1 and old[first]:find("^  ") do
    first = first - 1
  end
  local id = subject(old[first])
  return function(new)
    local now = vim.api.nvim_win_get_cursor(window)[1]
    if follow and line == #old then
      vim.api.nvim_win_set_cursor(window, { #new, 0 })
    elseif id and subject(new[now - (line - first)] or "") ~= id then
      -- A task moves from one section to the next, and the cursor goes with it.
      for number, text in ipairs(new) do
        if subject(text) == id then
          return vim.api.nvim_win_set_cursor(window, { number, column })
        end
      end
    end
  end
end

---Scroll back, if lines are out of sight above while there is room for all.
---@param window integer
function M.fit(window)
  vim.api.nvim_win_call(window, function()
    local room = vim.fn.winheight(0)
    if vim.fn.line("$") <= room and vim.api.nvim_win_text_height(0, {}).all <= room then
      vim.fn.winrestview({ topline = 1 })
    end
  end)
end

---@param buffer integer
---@param new string[]
---@param follow boolean Whether a cursor on the last line stays on the last line
function M.apply(buffer, new, follow)
  local old = vim.api.nvim_buf_get_lines(buffer, 0, -1, false)
  local before, after = table.concat(old, "\n") .. "\n", table.concat(new, "\n") .. "\n"
  if before == after then
    return
  end
  local places = vim.tbl_map(function(window)
    return keep_place(window, old, follow)
  end, vim.fn.win_findbuf(buffer))
  local modifiable = vim.bo[buffer].modifiable
  vim.bo[buffer].modifiable = true
  for hunk in vim.iter(diff(before, after, { result_type = "indices" })):rev() do
    local from, removed, to, added = unpack(hunk)
    from = removed == 0 and from or from - 1
    local lines = vim.list_slice(new, to, to + added - 1)
    vim.api.nvim_buf_set_lines(buffer, from, from + removed, true, lines)
  end
  vim.bo[buffer].modifiable, vim.bo[buffer].modified = modifiable, false
  for _, restore in ipairs(places) do
    restore(new)
  end
  vim.iter(vim.fn.win_findbuf(buffer)):each(M.fit)
end

return M

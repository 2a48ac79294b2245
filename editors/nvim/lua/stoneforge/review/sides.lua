-- The two buffers of a file under review, and the comments drawn under the new one's lines.
local page = require("stoneforge.ui.page")

local M = {}

local namespace = vim.api.nvim_create_namespace("stoneforge.comments")

---@param root string
---@param path string
---@param text string
---@return integer buffer
function M.create(root, path, text)
  local buffer = page.create(root)
  -- Carriage returns stay unless every line has one, so that a mix of endings shows.
  local dos = text:find("\r\n") and not ("\n" .. text):find("[^\r]\n")
  local lines = vim.split(text, dos and "\r\n" or "\n", { plain = true })
  if lines[#lines] == "" then
    table.remove(lines)
  end
  page.fill(buffer, lines)
  vim.api.nvim_buf_set_name(buffer, ("stoneforge://review/%d/%s"):format(buffer, path))
  vim.bo[buffer].filetype = vim.filetype.match({ filename = path, buf = buffer }) or ""
  return buffer
end

---Virtual lines do not wrap by themselves.
---@param text string
---@param width integer
---@return string[]
local function wrap(text, width)
  local lines = {}
  for paragraph in vim.gsplit(text, "\n") do
    local line = ""
    for word in paragraph:gmatch("%s*%S+") do
      if line ~= "" and vim.fn.strdisplaywidth(line .. word) > width then
        table.insert(lines, line)
        line, word = "", vim.trim(word)
      end
      line = line .. word
    end
    table.insert(lines, line)
  end
  return lines
end

---How far down each line is, counting the filler that stands for the other side's lines.
---@param window integer
---@return integer[]
local function depths(window)
  return vim.api.nvim_win_call(window, function()
    local found = {}
    for line = 1, vim.fn.line("$") do
      found[line] = (found[line - 1] or 0) + 1 + vim.fn.diff_filler(line)
    end
    return found
  end)
end

---@param old integer Window
---@param new integer Window
---@param comments stoneforge.Comment[]
function M.annotate(old, new, comments)
  local buffer = vim.api.nvim_win_get_buf(new)
  local width = vim.api.nvim_win_get_width(new) - vim.fn.getwininfo(new)[1].textoff - 3
  for _, window in ipairs({ old, new }) do
    vim.api.nvim_buf_clear_namespace(vim.api.nvim_win_get_buf(window), namespace, 0, -1)
  end
  if #comments == 0 then
    return
  end
  local left, right = depths(old), depths(new)
  for _, comment in ipairs(comments) do
    local state = comment.sent and comment.author or comment.author .. ", not sent yet"
    local lines = { { { "┃ ", "StoneforgeComment" }, { state, "StoneforgeDim" } } }
    for _, line in ipairs(wrap(comment.text, math.max(width, 20))) do
      table.insert(lines, { { "┃ " .. line, "StoneforgeComment" } })
    end
    local row = math.min(comment.endLine or comment.line or 1, vim.api.nvim_buf_line_count(buffer))
    vim.api.nvim_buf_set_extmark(buffer, namespace, row - 1, 0, { virt_lines = lines })

    -- As many blank lines opposite keep the two sides level.
    local at = #left
    while at > 1 and left[at] > right[row] do
      at = at - 1
    end
    vim.api.nvim_buf_set_extmark(vim.api.nvim_win_get_buf(old), namespace, at - 1, 0, {
      virt_lines = vim.fn["repeat"]({ { { "" } } }, #lines),
    })
  end
end

return M

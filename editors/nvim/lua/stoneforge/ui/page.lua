-- Read-only buffers of highlighted text.
require("stoneforge.ui.highlights")

local M = {}

local namespace = vim.api.nvim_create_namespace("stoneforge.page")

---@alias stoneforge.Line [string, string?][] Pieces of text, each with its highlight group

---@param root? string The workspace that commands given in the buffer are for
---@return integer buffer
function M.create(root)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].bufhidden, vim.bo[buffer].modifiable = "wipe", false
  vim.bo[buffer].modeline, vim.bo[buffer].undolevels = false, -1
  vim.b[buffer].stoneforge_root = root
  return buffer
end

---@param buffer integer
---@param lines string[]
function M.fill(buffer, lines)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modifiable = false
end

---@param buffer integer
---@param lines stoneforge.Line[]
function M.draw(buffer, lines)
  local texts, marks = {}, {}
  for row, pieces in ipairs(lines) do
    local text = ""
    for _, piece in ipairs(pieces) do
      local from = #text
      text = text .. piece[1]:gsub("[\r\n]", " ")
      if piece[2] then
        table.insert(marks, { row - 1, from, { end_col = #text, hl_group = piece[2] } })
      end
    end
    texts[row] = text
  end
  M.fill(buffer, texts)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for _, mark in ipairs(marks) do
    vim.api.nvim_buf_set_extmark(buffer, namespace, unpack(mark))
  end
end

---@param text string
---@param group? string
---@return stoneforge.Line[]
function M.lines_of(text, group)
  return vim.tbl_map(function(line)
    return { { line, group } }
  end, vim.split(text, "\r?\n", { trimempty = true }))
end

---Set options as `:setlocal` does, so that the window's next buffer is not affected.
---@param window integer
---@param options table<string, any>
function M.set_local(window, options)
  for name, value in pairs(options) do
    vim.api.nvim_set_option_value(name, value, { win = window, scope = "local" })
  end
end

---Text as it must be written to appear literally in a 'winbar' or a 'statusline'.
---@param text string
---@return string
function M.literal(text)
  return (text:gsub("%c", " "):gsub("%%", "%%%%"))
end

return M

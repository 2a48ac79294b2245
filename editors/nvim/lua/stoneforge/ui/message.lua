-- Telling the user something, through `vim.notify`.
local M = {}

---@param text string
---@return string
function M.one_line(text)
  return vim.trim((text:gsub("[%c%s]+", " ")))
end

---@param text string
---@param width integer In screen cells
---@return string
function M.shorten(text, width)
  text = M.one_line(text)
  if vim.fn.strdisplaywidth(text) <= width then
    return text
  end
  return vim.fn.matchstr(text, ([[^.*\%%<%dv]]):format(math.max(width, 2) + 1)) .. "…"
end

---@param level integer
---@return fun(text: string)
local function at(level)
  return function(text)
    -- A second message on the same screen would otherwise stop for Enter.
    vim.cmd.redraw()
    vim.notify(text, level, { title = "Stoneforge" })
  end
end

M.warn, M.error = at(vim.log.levels.WARN), at(vim.log.levels.ERROR)

---News is cut to one line, so that it never interrupts typing with a prompt for Enter.
---@param text string
---@param ending? string Kept whole
---@param level? integer
function M.news(text, ending, level)
  ending = ending or ""
  at(level or vim.log.levels.INFO)(M.shorten(text, vim.v.echospace - #ending - 1) .. ending)
end

return M

-- Highlight groups. Each is a default link, so any colour scheme suits and may override it.
local M = {}

M.LINKS = {
  StoneforgeTitle = "Title",
  StoneforgeId = "Identifier",
  StoneforgeStrong = "@markup.strong",
  StoneforgeQuote = "Comment",
  StoneforgeCode = "String",
  StoneforgeDim = "Comment",
  StoneforgeKey = "Special",
  StoneforgeNeedsYou = "DiagnosticWarn",
  StoneforgeWorking = "DiagnosticInfo",
  StoneforgePassed = "DiagnosticOk",
  StoneforgeFailed = "DiagnosticError",
  StoneforgeAdded = "Added",
  StoneforgeRemoved = "Removed",
  StoneforgeComment = "DiagnosticVirtualTextWarn",
  StoneforgeCurrent = "Directory",
}

for name, link in pairs(M.LINKS) do
  vim.api.nvim_set_hl(0, name, { link = link, default = true })
end

return M

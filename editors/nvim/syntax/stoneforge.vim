" The board, the inbox and sessions: the little of Markdown that they use.
if exists("b:current_syntax")
  finish
endif
lua require("stoneforge.ui.highlights")

syntax sync minlines=300
syntax match stoneforgeViewMark /^#\+ / contained conceal
syntax match stoneforgeViewHeading /^#\+ .*/ contains=stoneforgeViewMark
syntax match stoneforgeViewId /\<el-[0-9a-z]\+\%(\.\d\+\)*\>/
syntax match stoneforgeViewFacts / · .*/
syntax match stoneforgeViewQuote /^\s*>.*/
syntax match stoneforgeViewRule /^---$/
syntax match stoneforgeViewMore /^- … and .*/
syntax region stoneforgeViewCode matchgroup=NONE start=/`\ze[^`]/ end=/`/ oneline
syntax region stoneforgeViewBold matchgroup=stoneforgeViewRule start=/\*\*\ze\S/ end=/\*\*/ oneline concealends
syntax region stoneforgeViewRemark matchgroup=stoneforgeViewRule start=/^\*\ze[^* ]/ end=/\*$/ oneline concealends
syntax region stoneforgeViewFence matchgroup=stoneforgeViewRule start=/^\s*\z(`\{3,}\).*/ end=/^\s*\z1`*$/ end=/^\ze---$/

if get(get(b:, "stoneforge_view", {}), "kind", "") ==# "session"
  syntax match stoneforgeViewTool /^- \*\*[[:alnum:]_]\+\*\*\%( .*\)\=$/ contains=stoneforgeViewBold
  syntax match stoneforgeViewWorking /^Running\ze · /
else
  syntax match stoneforgeViewDetail /^  [^>].*/ contains=stoneforgeViewId
  syntax match stoneforgeViewPriority /\%(^- el-\S\+ \)\@40<=P[3-5]\>/
  syntax match stoneforgeViewUrgent /\%(^- el-\S\+ \)\@40<=P[12]\>/
  syntax match stoneforgeViewNeedsYou /^## Needs you.*/ contains=stoneforgeViewMark
  syntax match stoneforgeViewWorking /^## Working.*/ contains=stoneforgeViewMark
  syntax match stoneforgeViewLanded /^## Recently landed/ contains=stoneforgeViewMark
endif

highlight default link stoneforgeViewHeading StoneforgeTitle
highlight default link stoneforgeViewId StoneforgeId
highlight default link stoneforgeViewFacts StoneforgeDim
highlight default link stoneforgeViewDetail StoneforgeDim
highlight default link stoneforgeViewQuote StoneforgeQuote
highlight default link stoneforgeViewRule StoneforgeDim
highlight default link stoneforgeViewMore StoneforgeDim
highlight default link stoneforgeViewRemark StoneforgeDim
highlight default link stoneforgeViewTool StoneforgeDim
highlight default link stoneforgeViewPriority StoneforgeDim
highlight default link stoneforgeViewCode StoneforgeCode
highlight default link stoneforgeViewFence StoneforgeCode
highlight default link stoneforgeViewBold StoneforgeStrong
highlight default link stoneforgeViewUrgent StoneforgeFailed
highlight default link stoneforgeViewNeedsYou StoneforgeNeedsYou
highlight default link stoneforgeViewWorking StoneforgeWorking
highlight default link stoneforgeViewLanded StoneforgePassed

let b:current_syntax = "stoneforge"

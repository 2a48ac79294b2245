-- What the server may send or ask. Only those that Neovim's own handlers serve poorly are here.
local message = require("stoneforge.ui.message")

---@param context lsp.HandlerContext
---@return string?
local function root_of(context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  return client and client.root_dir
end

---Answer a request once the user has. Nothing takes the focus while they are typing.
---@param ask fun(answer: fun(value: any))
---@return any
local function from_user(ask)
  local thread = coroutine.running()
  local function when_idle()
    if vim.api.nvim_get_mode().mode:sub(1, 1) == "n" and vim.fn.getcmdwintype() == "" then
      return ask(vim.schedule_wrap(function(value)
        coroutine.resume(thread, value or vim.NIL)
      end))
    end
    vim.api.nvim_create_autocmd("ModeChanged", {
      once = true,
      callback = vim.schedule_wrap(when_idle),
    })
  end
  vim.schedule(when_idle)
  return coroutine.yield()
end

---@param params lsp.ShowMessageParams
local function show_message(_, params)
  local say = ({ message.error, message.warn })[params.type] or message.news
  say(params.message)
end

---@type table<string, lsp.Handler>
return {
  ["stoneforge/changed"] = function(_, change, context)
    local root = root_of(context)
    if root then
      require("stoneforge.changes").receive(root, require("stoneforge.server").plain(change))
    end
  end,

  ["stoneforge/input"] = function(_, params, context)
    return from_user(function(answer)
      require("stoneforge.ui.compose").open({
        root = root_of(context),
        title = params.prompt,
        dropped = answer,
        send = function(text, settle)
          answer(text)
          settle(true)
        end,
      })
    end)
  end,

  ["window/showMessage"] = show_message,

  ["window/showMessageRequest"] = function(_, params)
    local actions = params.actions or {}
    if #actions == 0 then
      show_message(nil, params)
      return vim.NIL
    end
    return from_user(function(answer)
      local titles = vim.tbl_map(function(action)
        return action.title
      end, actions)
      require("stoneforge.ui.float").ask("Stoneforge", params.message, titles, function(index)
        answer(actions[index])
      end)
    end)
  end,

  ["window/showDocument"] = function(error, params, context)
    local view = require("stoneforge.view")
    if not view.at(vim.uri_to_fname(params.uri)) then
      return vim.lsp.handlers["window/showDocument"](error, params, context)
    end
    view.present(params.uri)
    return { success = true }
  end,
}

import { TabInputWebview, Uri, ViewColumn, type WebviewPanel, window } from "vscode";

/** After a reload, a tab that has not been looked at has no panel yet. The new one replaces it. */
export function newPanel(type: string, title: string): WebviewPanel {
  const dormant = window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .filter(
      ({ input, label }) =>
        input instanceof TabInputWebview && input.viewType.endsWith(type) && label === title,
    );
  if (dormant.length) void window.tabGroups.close(dormant);
  const options = { retainContextWhenHidden: true, enableFindWidget: true };
  return window.createWebviewPanel(type, title, ViewColumn.Active, options);
}

/** Load one of our bundles into a panel that can reach nothing else. */
export function loadPage(panel: WebviewPanel, extension: Uri, name: string, state = ""): void {
  const { webview } = panel;
  const folder = Uri.joinPath(extension, "dist", "webview");
  const file = (ending: string) => webview.asWebviewUri(Uri.joinPath(folder, name + ending));
  const nonce = crypto.randomUUID();
  const policy = [
    "default-src 'none'",
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    `script-src 'nonce-${nonce}'`,
    "base-uri 'none'",
    "form-action 'none'",
  ].join("; ");
  panel.iconPath = Uri.joinPath(extension, "media", "tab.svg");
  webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [folder] };
  webview.html = `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="${file(".css")}">
</head>
<body data-state="${encodeURIComponent(state)}">
<div id="root"></div>
<script nonce="${nonce}" src="${file(".js")}"></script>
</body>
</html>`;
}

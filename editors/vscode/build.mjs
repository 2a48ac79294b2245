import { build } from "esbuild";

const shared = { bundle: true, minify: true, logLevel: "warning", legalComments: "linked" };

await Promise.all([
  build({
    ...shared,
    entryPoints: ["src/extension.ts"],
    outdir: "dist",
    platform: "node",
    target: "node20",
    external: ["vscode"],
  }),
  build({
    ...shared,
    entryPoints: {
      session: "webview/session/index.tsx",
      dashboard: "webview/dashboard/index.tsx",
    },
    outdir: "dist/webview",
    target: "chrome130",
    loader: { ".ttf": "file" },
  }),
]);

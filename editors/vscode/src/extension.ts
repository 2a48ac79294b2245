// Puts the parts together. The extension holds presentation only: every rule is the server's.
import { commands, type Disposable, type ExtensionContext, window, workspace } from "vscode";
import { announce } from "./attention";
import { agentCommands } from "./commands/agents";
import type { Commands, Parts } from "./commands/parts";
import { reviewCommands } from "./commands/review";
import { taskCommands } from "./commands/tasks";
import { serverCommands, workspaceCommands } from "./commands/workspace";
import { guarded } from "./messages";
import { DASHBOARD_PANEL, Dashboard } from "./panels/dashboard";
import { SESSION_PANEL, SessionPanels } from "./panels/session";
import { READER_SCHEME, Readers } from "./readers";
import { closeDiffs, Reviewing } from "./review/reviewing";
import { SCHEME, Sides } from "./review/sides";
import { ReviewTree } from "./review/tree";
import { Server } from "./server";
import { AgentsTree } from "./sidebar/agents";
import { InboxTree } from "./sidebar/inbox";
import { NeedsYouTree } from "./sidebar/needsYou";
import { QueueTree } from "./sidebar/queue";
import { TasksTree } from "./sidebar/tasks";
import { statusBar } from "./statusBar";
import { commandId, run, viewOf } from "./subject";
import { Team } from "./team";

let running: Server | undefined;

export function activate(context: ExtensionContext): void {
  const server = new Server();
  const team = new Team(server);
  const parts: Parts = {
    team,
    sessions: new SessionPanels(team, context.extensionUri),
    dashboard: new Dashboard(team, context.extensionUri),
    reviewing: new Reviewing(team),
    readers: new Readers(),
    tasks: new TasksTree(team, context.workspaceState),
  };
  const sides = new Sides(team);
  context.subscriptions.push(
    parts.reviewing,
    parts.tasks,
    new NeedsYouTree(team),
    new ReviewTree(team, parts.reviewing),
    new AgentsTree(team),
    new QueueTree(team),
    new InboxTree(team),
    ...statusBar(team),
    ...registerCommands(parts, context.extension.packageJSON.contributes.menus),
    ...restorePanels(parts),
    ...followEditor(team),
    workspace.registerTextDocumentContentProvider(SCHEME, sides),
    workspace.registerTextDocumentContentProvider(READER_SCHEME, parts.readers),
    window.registerFileDecorationProvider(sides),
    server.onChanged((change) => announce(team, change, (item) => parts.sessions.offers(item))),
  );

  // The server's lenses and code actions name Markdown files, for which we have better.
  server.showInstead = (uri) => {
    const view = viewOf(uri);
    if (view?.kind !== "sessions" && view?.kind !== "reviews") return false;
    team.choose(uri.toString());
    void run(view.kind === "sessions" ? "watch" : "review", { element: view.id });
    return true;
  };

  running = server;
  void closeDiffs();
  void server.start();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

function registerCommands(
  parts: Parts,
  menus: Record<string, { command: string }[]>,
): Disposable[] {
  const { team } = parts;
  const onRows = new Set(menus["view/item/context"]?.map(({ command }) => command));
  const register = (table: Commands, needsServer: boolean) =>
    Object.entries(table).map(([name, command]) =>
      commands.registerCommand(
        commandId(name),
        guarded(async (...args: never[]) => {
          // VS Code gives nothing for a row that has gone, and the open file must not stand in for it.
          if (onRows.has(commandId(name)) && args.length && !args[0]) {
            throw new Error("The list changed just then, so nothing was done. Try again.");
          }
          if (needsServer && (await team.server.settled()) !== "running") {
            // The sidebar says what is wrong, and what to do.
            return commands.executeCommand("workbench.view.extension.stoneforge");
          }
          if (needsServer && !team.workspace) await team.survey();
          return command(...args);
        }),
      ),
    );
  const tables = [workspaceCommands, taskCommands, agentCommands, reviewCommands];
  return [
    ...register(serverCommands(parts), false),
    ...tables.flatMap((table) => register(table(parts), true)),
  ];
}

function restorePanels({ dashboard, sessions }: Parts): Disposable[] {
  return [
    window.registerWebviewPanelSerializer(DASHBOARD_PANEL, {
      deserializeWebviewPanel: async (panel) => dashboard.adopt(panel),
    }),
    window.registerWebviewPanelSerializer(SESSION_PANEL, {
      deserializeWebviewPanel: async (panel, state: { subject: string } | undefined) =>
        state ? sessions.adopt(panel, state.subject) : panel.dispose(),
    }),
  ];
}

function followEditor(team: Team): Disposable[] {
  const { server } = team;
  return [
    workspace.onDidGrantWorkspaceTrust(() => server.start()),
    workspace.onDidChangeWorkspaceFolders(() =>
      server.health === "noFolder" ? server.start() : team.survey(),
    ),
    workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("stoneforge.path")) void server.start();
      else if (change.affectsConfiguration("stoneforge"))
        void guarded(() => server.sendSettings())();
    }),
    window.onDidChangeActiveTextEditor((editor) => {
      const uri = editor?.document.uri;
      if (uri && viewOf(uri)) team.choose(uri.toString());
    }),
  ];
}

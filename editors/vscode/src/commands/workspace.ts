// Setting up, the loop's switches, and the server itself.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { commands, Uri, window } from "vscode";
import { confirm, mention, option, pick } from "../messages";
import { run } from "../subject";
import type { Commands, Parts } from "./parts";

const WALKTHROUGH = "stoneforge.stoneforge#start";

/** These work while the server does not. */
export function serverCommands({ team }: Parts): Commands {
  return {
    restart: () => team.server.start(),
    async tour() {
      // VS Code learns of an extension's walkthrough only as it first opens one, and shows its own.
      await commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH);
      await commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH);
    },
    showLog: () => team.server.log.show(),

    async install() {
      const title = "Choose your clone of Stoneforge";
      const folders = { canSelectFiles: false, canSelectFolders: true };
      const [cwd] = (await window.showOpenDialog({ title, ...folders })) ?? [];
      if (!cwd) return;
      const terminal = window.createTerminal({ name: "Install Stoneforge", cwd });
      terminal.show();
      terminal.sendText("uv tool install .", false);
    },

    async menu() {
      if (!team.ready) return commands.executeCommand("workbench.view.extension.stoneforge");
      const options = [
        option("draftPlan", "sparkle", "Plan a Goal…", "with the director"),
        option("delegateNew", "play", "Hand a New Task to an Agent…"),
        option("findTask", "search", "Go to Task…"),
        option("dashboard", "project", "Open the Dashboard"),
        option("watch", "comment-discussion", "Show a Session…"),
        team.summary?.auto
          ? option("autoOff", "debug-pause", "Turn Auto-Dispatch Off")
          : option("autoOn", "run-all", "Turn Auto-Dispatch On"),
        option("stopAll", "debug-stop", "Stop All Agents"),
        option("openConfiguration", "gear", "Open config.yaml"),
      ];
      const command = await pick("Stoneforge", options);
      if (command) await run(command);
    },
  };
}

export function workspaceCommands({ team, dashboard }: Parts): Commands {
  async function setUp(): Promise<boolean> {
    const { trusted } = await team.call("setup", {});
    await team.survey();
    return trusted;
  }

  return {
    dashboard: () => dashboard.show(),

    async setUp() {
      if (await setUp()) mention("Stoneforge is set up, and this workspace is trusted.");
    },

    async autoOn() {
      if (!(await setUp())) return;
      const { started, message } = await team.call("daemon.start", { yes: false });
      if (started) return mention(message);
      if (await confirm("Turn auto-dispatch on?", message, "Turn On")) {
        await team.act("daemon.start", { yes: true });
      }
    },
    autoOff: () => team.act("daemon.stop", {}),

    async stopAll() {
      const detail = "Auto-dispatch goes off. Each agent's work is kept, and waits to be resumed.";
      if (await confirm("Stop all agents?", detail, "Stop All")) {
        await team.act("daemon.stop", { force: true });
      }
    },

    sync: () => team.act("sync", {}, "The tasks are committed."),

    async openConfiguration() {
      if (!team.ready) await setUp();
      const path = join(team.workspace?.root ?? "", ".stoneforge", "config.yaml");
      await window.showTextDocument(
        Uri.file(path).with(existsSync(path) ? {} : { scheme: "untitled" }),
      );
    },

    async switchWorkspace() {
      const options = team.workspaces.map(({ uri, root, exists }) =>
        option(uri, "folder", root, exists ? "" : "not set up"),
      );
      const uri = await pick("Show the Workspace Of", options);
      if (uri) team.choose(uri);
    },
  };
}

// The connection to `sf lsp`: starting it, calling it, and what it asks of the editor.
import { homedir } from "node:os";
import { EventEmitter, MarkdownString, Uri, window, workspace } from "vscode";
import {
  type InitializeParams,
  LanguageClient,
  type MessageActionItem,
  MessageType,
  RevealOutputChannelOn,
  ShowMessageNotification,
  ShowMessageRequest,
  type ShowMessageRequestParams,
  State,
} from "vscode-languageclient/node";
import { ask, complain, inert, mention } from "./messages";
import { findProgram } from "./program";
import type { Changed, SessionEvent } from "./protocol";

export type Health = "restricted" | "noFolder" | "missing" | "starting" | "running" | "stopped";

function settings(): object {
  const handOver = workspace.getConfiguration("stoneforge").get<string>("handOver");
  return {
    handOver: handOver === "ask" ? undefined : handOver === "always",
    liveViews: "disk",
    announce: false,
    progress: false,
    input: true,
  };
}

class Client extends LanguageClient {
  /** A failed call is shown by whoever made it, and a failed start in the sidebar. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.initializationOptions = settings();
  }
}

export class Server {
  readonly log = window.createOutputChannel("Stoneforge", { log: true });
  health: Health = "starting";
  /** Given a file that the server asks to show; true if something better was shown instead. */
  showInstead: (uri: Uri) => boolean = () => false;

  private client: Client | undefined;
  private starting: Promise<void> = Promise.resolve();
  private readonly healthChanged = new EventEmitter<Health>();
  private readonly changed = new EventEmitter<Changed>();
  private readonly sessionEvent = new EventEmitter<SessionEvent>();
  readonly onHealth = this.healthChanged.event;
  readonly onChanged = this.changed.event;
  readonly onSessionEvent = this.sessionEvent.event;

  /** Start, or start again. */
  start(): Promise<void> {
    this.starting = this.starting.then(() => this.stop()).then(() => this.launch());
    return this.starting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // One that is restarting by itself cannot be stopped until that is over.
    if (client?.state === State.Starting) await client.start().catch(() => undefined);
    // Stopping agents cleanly, or handing them over, takes longer than the default allows.
    await client?.dispose(15_000).catch((error) => this.log.warn(String(error)));
  }

  async settled(): Promise<Health> {
    await this.starting;
    return this.health;
  }

  async request<T>(operation: string, params: object): Promise<T> {
    await this.starting;
    if (!this.client || this.health === "stopped") throw new Error("Stoneforge is not running.");
    return this.client.sendRequest(`stoneforge/${operation.replaceAll(".", "/")}`, params);
  }

  async sendSettings(): Promise<void> {
    if (this.health !== "running") return;
    const params = { settings: { stoneforge: settings() } };
    await this.client?.sendNotification("workspace/didChangeConfiguration", params);
  }

  private become(health: Health): void {
    this.health = health;
    this.healthChanged.fire(health);
  }

  private async launch(): Promise<void> {
    if (!workspace.isTrusted) return this.become("restricted");
    if (!workspace.workspaceFolders?.length) return this.become("noFolder");
    const command = findProgram(workspace.getConfiguration("stoneforge").get("path", ""));
    if (!command) return this.become("missing");
    this.become("starting");
    this.log.info(`Starting ${command} lsp`);
    const client = this.connect(command);
    this.client = client;
    await client.start().catch(() => this.become("stopped"));
  }

  private connect(command: string): Client {
    const client = new Client(
      "stoneforge",
      "Stoneforge",
      { command, args: ["lsp"], options: { cwd: homedir() } },
      {
        documentSelector: [{ scheme: "file" }],
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationFailedHandler: () => false,
        middleware: {
          window: {
            showDocument: async (params, token, next) => {
              if (this.showInstead(Uri.parse(params.uri))) return { success: true };
              const result = await next(params, token);
              return "success" in result ? result : { success: false };
            },
          },
          provideHover: async (document, position, token, next) => {
            const hover = await next(document, position, token);
            for (const part of hover?.contents ?? []) {
              // An image in an agent's text would be fetched from the network.
              if (part instanceof MarkdownString) part.value = part.value.replaceAll("![", "!\\[");
            }
            return hover;
          },
        },
      },
    );
    client.onDidChangeState(({ newState }) => {
      if (this.client !== client) return;
      const stopped = newState === State.Starting ? "starting" : "stopped";
      this.become(newState === State.Running ? "running" : stopped);
    });
    client.onNotification("stoneforge/changed", (change: Changed) => this.changed.fire(change));
    client.onNotification("stoneforge/session/event", (event: SessionEvent) =>
      this.sessionEvent.fire(event),
    );
    client.onRequest("stoneforge/input", async ({ prompt }: { prompt: string }) => {
      return (await ask("Stoneforge", { prompt })) ?? null;
    });
    client.onRequest(ShowMessageRequest.type, question);
    client.onNotification(ShowMessageNotification.type, ({ type, message }) => {
      if (type === MessageType.Error) complain(message);
      else if (type === MessageType.Warning) void window.showWarningMessage(inert(message));
      else mention(message);
    });
    return client;
  }
}

/** A notification would run the lines of a trust prompt together, so that gets a dialog. */
async function question(params: ShowMessageRequestParams): Promise<MessageActionItem | null> {
  const [first = "", ...rest] = inert(params.message).split("\n");
  const detail = rest.map((line) => line.replace(/^ {2}(?=\S)/, "• ")).join("\n");
  const actions = params.actions ?? [];
  const buttons = actions.map((action) => ({
    title: action.title,
    isCloseAffordance: /^(Not now|Cancel)$/.test(action.title),
    action,
  }));
  const options = { modal: rest.length > 0, detail };
  return (await window.showInformationMessage(first, options, ...buttons))?.action ?? null;
}

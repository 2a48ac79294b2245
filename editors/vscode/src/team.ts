// The workspace that the sidebar and the panels show, and the latest word on it.
import { commands, EventEmitter, Uri } from "vscode";
import { mention } from "./messages";
import type { Calls, Changed, Status, Summary, Workspace } from "./protocol";
import type { Server } from "./server";

export function setContext(key: string, value: unknown): void {
  void commands.executeCommand("setContext", `stoneforge.${key}`, value);
}

export class Team {
  workspaces: Workspace[] = [];
  private chosen: string | undefined;
  private readonly summaries = new Map<string, Summary>();
  private latest: Promise<Status> | undefined;
  private readonly changed = new EventEmitter<void>();
  private readonly switched = new EventEmitter<void>();
  /** Anything on screen may be out of date. */
  readonly onChange = this.changed.event;
  readonly onSwitch = this.switched.event;

  constructor(readonly server: Server) {
    server.onHealth(() => void this.survey());
    server.onChanged((change) => void this.hear(change));
  }

  get workspace(): Workspace | undefined {
    const all = this.workspaces;
    return all.find(({ uri }) => uri === this.chosen) ?? all.find(({ exists }) => exists) ?? all[0];
  }

  get ready(): boolean {
    return this.server.health === "running" && this.workspace?.exists === true;
  }

  get summary(): Summary | undefined {
    return this.ready ? this.summaries.get(this.workspace?.uri ?? "") : undefined;
  }

  call<K extends keyof Calls>(operation: K, params: Calls[K][0]): Promise<Calls[K][1]> {
    return this.send(operation, params);
  }

  /** Call an operation for its effect, and pass on what it says of that. */
  async act(operation: string, params: object, said?: string): Promise<boolean> {
    const result = await this.send<{ message?: unknown } | null>(operation, params);
    const message = said ?? result?.message;
    if (result !== null && typeof message === "string") mention(message);
    return result !== null;
  }

  /** One request serves every view until the next change. */
  status(): Promise<Status> {
    this.latest ??= this.call("status", { peek: true });
    return this.latest;
  }

  /** Gives an entity's name for its id. */
  async naming(): Promise<(id: string) => string> {
    const { items } = await this.call("entity.list", {});
    const names = new Map(items.map(({ id, name }) => [id, name]));
    return (id) => names.get(id) ?? id;
  }

  /** Show the workspace that has this folder or file. */
  choose(within: string): void {
    const path = `${Uri.parse(within).path}/`;
    const holders = this.workspaces.filter(
      ({ uri, root }) =>
        uri === within || path.startsWith(`${Uri.file(root).path.replace(/\/$/, "")}/`),
    );
    const holder = holders.sort((a, b) => b.root.length - a.root.length)[0];
    if (!holder || holder.root === this.workspace?.root) return;
    this.chosen = holder.uri;
    this.switched.fire();
    this.refresh();
  }

  async survey(): Promise<void> {
    if (this.server.health === "running") {
      try {
        this.workspaces = await this.server.request<Workspace[]>("workspaces", {});
      } catch (error) {
        this.server.log.warn(String(error));
      }
    }
    this.refresh();
  }

  refresh(): void {
    const { health } = this.server;
    const running = this.workspace ? "notSetUp" : "starting";
    setContext("state", this.ready ? "ready" : health === "running" ? running : health);
    setContext("several", this.workspaces.length > 1);
    setContext("auto", this.summary?.auto);
    setContext("trusted", this.summary?.trusted);
    this.latest = undefined;
    this.changed.fire();
  }

  private async hear(change: Changed): Promise<void> {
    this.summaries.set(change.workspace, change.summary);
    if (!this.workspaces.some(({ uri, exists }) => exists && uri === change.workspace)) {
      await this.survey();
    } else if (change.workspace === this.workspace?.uri) {
      this.refresh();
    }
  }

  private send<T>(operation: string, params: object): Promise<T> {
    return this.server.request(operation, { workspace: this.workspace?.uri, ...params });
  }
}

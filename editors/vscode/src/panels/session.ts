// A panel for each task or agent that is being watched, and one for the director.
import { Disposable, type Uri, type WebviewPanel } from "vscode";
import { choose, openItem } from "../attention";
import { coalesce } from "../coalesce";
import { guarded } from "../messages";
import type { Item } from "../protocol";
import { run } from "../subject";
import type { Team } from "../team";
import { oneLine } from "../wording";
import { followLink } from "./links";
import type { FromSession, Heading, ToSession } from "./messages";
import { loadPage, newPanel } from "./page";
import { Transcript } from "./transcript";

export const SESSION_PANEL = "stoneforge.session";
/** Stands for the director, which has no id until it is first spoken to. */
export const DIRECTOR = "director";
const ACTIONS = new Set(["stop", "resume", "interrupt", "review", "open", "takeOver"]);

export class SessionPanels {
  private readonly open = new Map<string, SessionPanel>();

  constructor(
    private readonly team: Team,
    private readonly extension: Uri,
  ) {
    team.onSwitch(() => this.dispose());
  }

  show(subject: string): void {
    const existing = this.open.get(subject);
    if (existing) {
      existing.panel.reveal();
    } else {
      this.adopt(newPanel(SESSION_PANEL, subject === DIRECTOR ? "Director" : subject), subject);
    }
  }

  adopt(panel: WebviewPanel, subject: string): void {
    this.open.get(subject)?.panel.dispose();
    this.open.set(subject, new SessionPanel(this.team, panel, subject));
    panel.onDidDispose(() => this.open.delete(subject));
    loadPage(panel, this.extension, "session", subject);
  }

  /** Whether a panel in view has this item's buttons. */
  offers(item: Item): boolean {
    const subject = item.kind === "plan" ? DIRECTOR : (item.task ?? "");
    return this.open.get(subject)?.panel.visible === true;
  }

  dispose(): void {
    for (const { panel } of [...this.open.values()]) panel.dispose();
  }
}

class SessionPanel {
  private readonly transcript: Transcript;
  private heading: Heading | undefined;
  /** The task or agent whose sessions are shown. */
  private followed: string | undefined;
  private subscribed = false;
  private loaded = false;
  private readonly refresh = coalesce(() =>
    this.update().catch((error) => this.team.server.log.warn(String(error))),
  );

  constructor(
    private readonly team: Team,
    readonly panel: WebviewPanel,
    private readonly subject: string,
  ) {
    this.transcript = new Transcript(team, (message) => this.post(message));
    const parts = Disposable.from(
      this.transcript,
      team.onChange(this.refresh),
      team.server.onHealth(() => {
        this.subscribed = false;
        this.transcript.forget();
      }),
      panel.onDidChangeViewState(this.refresh),
      panel.webview.onDidReceiveMessage(guarded((message: FromSession) => this.hear(message))),
    );
    panel.onDidDispose(() => {
      this.loaded = false;
      parts.dispose();
    });
  }

  private post(message: ToSession): void {
    if (this.loaded) void this.panel.webview.postMessage(message);
  }

  private async update(): Promise<void> {
    if (!this.loaded || (this.heading && !this.panel.visible)) return;
    const { team, subject } = this;
    const director = subject === DIRECTOR;
    // While the server is away, the panel keeps what it last knew.
    const heading: Heading = {
      title: director ? "Director" : subject,
      task: false,
      roots: [],
      activity: undefined,
      items: [],
      ...this.heading,
      director,
      connected: team.server.health === "running",
    };
    if (team.ready) await this.describe(heading);
    if (!this.loaded) return;
    this.heading = heading;
    this.panel.title = oneLine(heading.title, 40);
    this.post({ type: "heading", heading });
  }

  private async describe(heading: Heading): Promise<void> {
    const { team, subject, transcript } = this;
    const id = this.subscribed ? this.followed : await this.identify(heading);
    if (!id) return;
    this.followed = id;
    if (!this.subscribed) await transcript.follow(id);
    this.subscribed = true;
    const { working, queued, waiting, landed, needsYou } = await team.status();
    const job = transcript.session?.job ?? id;
    const asks = needsYou.some(({ kind, task }) => kind === "permission" && !task)
      ? (await team.call("permission.list", {})).items.filter((each) => each.job === job)
      : [];
    heading.activity = [...working, ...queued, ...waiting, ...landed].find((a) => a.id === job);
    heading.items = needsYou.filter(
      (item) =>
        item.task === job ||
        asks.some((each) => each.id === item.id) ||
        (subject === DIRECTOR && (item.kind === "plan" || item.kind === "login")),
    );
    const roots = [heading.activity?.worktree, ...heading.roots, team.workspace?.root];
    heading.roots = [...new Set(roots.filter((root) => typeof root === "string"))];
  }

  private async identify(heading: Heading): Promise<string | undefined> {
    const { items } = await this.team.call("agent.list", {});
    if (heading.director) return items.findLast(({ role }) => role === "director")?.id;
    const agent = items.find(({ id }) => id === this.subject);
    const [card] = agent
      ? []
      : (await this.team.call("task.board", { text: this.subject })).flatMap(({ items }) => items);
    heading.title = agent?.name ?? card?.title ?? this.subject;
    heading.task = card !== undefined;
    return this.subject;
  }

  private async hear(message: FromSession): Promise<void> {
    const { team, heading } = this;
    const item = heading?.items.find(({ id }) => "item" in message && id === message.item);
    switch (message.type) {
      case "ready":
        this.loaded = true;
        this.heading = undefined;
        this.subscribed = false;
        return this.refresh();
      case "earlier":
        return this.transcript.readEarlier();
      case "link":
        return followLink(message.target, heading?.roots ?? []);
      case "send": {
        let ok = false;
        try {
          ok = await this.send(message.text, message.how);
        } finally {
          this.post({ type: "sent", ok });
        }
        return;
      }
      case "action":
        if (!ACTIONS.has(message.action)) return;
        return run(message.action, { element: this.followed, title: heading?.title });
      case "openItem":
        return item ? openItem(team, item) : undefined;
      case "choose": {
        const choice = item?.choices[message.choice];
        return item && choice ? choose(team, item, choice) : undefined;
      }
    }
  }

  private send(text: string, how: "send" | "interrupt" | "plan"): Promise<boolean> {
    const { team, followed: id } = this;
    if (how === "plan") return team.act("plan.draft", { goal: text });
    if (how === "interrupt") return team.act("session.interrupt", { id, text });
    if (this.subject === DIRECTOR) return team.act("director.ask", { text });
    return team.act(this.heading?.task ? "session.send" : "agent.send", { id, text });
  }
}

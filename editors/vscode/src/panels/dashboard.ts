import type { Uri, WebviewPanel } from "vscode";
import { coalesce } from "../coalesce";
import { guarded } from "../messages";
import type { Titled } from "../protocol";
import { run } from "../subject";
import type { Team } from "../team";
import type { FromDashboard, Query, Sight, ToDashboard } from "./messages";
import { loadPage, newPanel } from "./page";

export const DASHBOARD_PANEL = "stoneforge.dashboard";
const PLANS_OFFERED = 30;
const GRAPH_NODES = 40;
const PLAN_NODES = 200;
const LISTED_TASKS = 8;
const INTO: Record<string, string> = {
  backlog: "toBacklog",
  ready: "makeReady",
  working: "delegate",
  closed: "closeTask",
};

export class Dashboard {
  private panel: WebviewPanel | undefined;
  private query: Query | undefined;
  private readonly refresh = coalesce(() => this.update());

  constructor(
    private readonly team: Team,
    private readonly extension: Uri,
  ) {
    team.onChange(this.refresh);
    team.onSwitch(() => this.dispose());
  }

  show(): void {
    if (this.panel) {
      this.panel.reveal();
    } else {
      this.adopt(newPanel(DASHBOARD_PANEL, "Dashboard"));
    }
  }

  adopt(panel: WebviewPanel): void {
    this.dispose();
    this.panel = panel;
    panel.onDidDispose(() => {
      this.panel = undefined;
      this.query = undefined;
    });
    panel.onDidChangeViewState(this.refresh);
    panel.webview.onDidReceiveMessage(guarded((message: FromDashboard) => this.hear(message)));
    loadPage(panel, this.extension, "dashboard");
  }

  dispose(): void {
    this.panel?.dispose();
  }

  private async hear(message: FromDashboard): Promise<void> {
    switch (message.type) {
      case "query":
        this.query = message.query;
        return this.refresh();
      case "move": {
        const command = INTO[message.to];
        return command ? run(command, message) : undefined;
      }
      case "open":
        return run(message.lane === "review" ? "review" : "open", message);
      case "actions":
        return run("taskActions", message);
      case "newTask":
      case "draftPlan":
        return run(message.type);
    }
  }

  private async update(): Promise<void> {
    const { query, team } = this;
    if (!query || !this.panel?.visible) return;
    let message: ToDashboard;
    try {
      if (!team.ready) throw new Error("Waiting for Stoneforge. The sidebar says what it needs.");
      const [plans, sight] = await Promise.all([this.plans(query), this.look(query)]);
      message = { plans, sight };
    } catch (error) {
      const why = error instanceof Error ? error.message : String(error);
      message = { plans: [], sight: { tab: "nothing", why } };
    }
    await this.panel?.webview.postMessage(message);
  }

  private async plans({ tab }: Query): Promise<Titled[]> {
    if (tab === "metrics") return [];
    const { items } = await this.team.call("plan.list", { limit: PLANS_OFFERED });
    return items.map(({ id, title }) => ({ id, title }));
  }

  private async look({ tab, plan: chosen, text, limit, range }: Query): Promise<Sight> {
    const { team } = this;
    const plan = chosen || undefined;
    if (tab === "board") {
      const columns = await team.call("task.board", { plan, text, limit });
      const needy = (await team.status()).needsYou.flatMap(({ task }) => task ?? []);
      return { tab, columns, needy };
    }
    if (tab === "graph") {
      const limit = plan ? PLAN_NODES : GRAPH_NODES;
      return { tab, plan: chosen, graph: await team.call("dependency.graph", { plan, limit }) };
    }
    const by = (groupBy: string) => team.call("metrics", { range, groupBy });
    const [days, tasks, agents] = await Promise.all([by("day"), by("task"), by("agent")]);
    const rows = tasks.rows.filter(({ key }) => !agents.rows.some((each) => each.key === key));
    return { tab, days, tasks: { ...tasks, rows: rows.slice(0, LISTED_TASKS) }, agents };
  }
}

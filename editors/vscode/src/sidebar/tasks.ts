import type { Memento } from "vscode";
import { ask } from "../messages";
import type { Card, Column, Lane, Plan } from "../protocol";
import { setContext, type Team } from "../team";
import { dotted, LANES, number, sentence } from "../wording";
import { type Row, Tree } from "./tree";

type Grouping = "state" | "plan";
const ORDER: Lane[] = ["working", "review", "ready", "waiting", "backlog", "closed"];
const OPENS_UP_TO = 15;
const NEEDY = { icon: "bell-dot", color: "notificationsWarningIcon.foreground" };
const PLANS: Record<Plan["status"], { icon: string; color?: string }> = {
  draft: { icon: "edit", color: "notificationsWarningIcon.foreground" },
  active: { icon: "checklist", color: "charts.blue" },
  completed: { icon: "pass" },
  cancelled: { icon: "circle-slash" },
};

export class TasksTree extends Tree {
  private text = "";

  constructor(
    team: Team,
    private readonly memory: Memento,
  ) {
    super("tasks", team);
    setContext("grouping", this.grouping);
  }

  private get grouping(): Grouping {
    return this.memory.get("grouping", "state");
  }

  async groupBy(grouping: Grouping): Promise<void> {
    await this.memory.update("grouping", grouping);
    setContext("grouping", grouping);
    this.filter("");
  }

  async askForFilter(): Promise<void> {
    const prompt = "Words of a title, a tag or an id";
    const text = await ask("Filter Tasks", { prompt, value: this.text, optional: true });
    if (text !== undefined) this.filter(text);
  }

  filter(text: string): void {
    this.text = text;
    this.view.description = text && `matching “${text}”`;
    setContext("filtered", text !== "");
    this.refresh();
  }

  protected rows(): Promise<Row[]> {
    return this.grouping === "plan" && !this.text ? this.plans() : this.lanes();
  }

  private async lanes(): Promise<Row[]> {
    const { text } = this;
    const columns = ordered(await this.team.call("task.board", { text, limit: 1 }));
    return columns.map(({ lane, total }) => {
      const key = `${text}/${lane}`;
      return {
        key,
        label: LANES[lane].title,
        description: number(total),
        open: total <= OPENS_UP_TO && (text !== "" || lane !== "closed"),
        children: () => this.tasks(key, { text, lane }),
      };
    });
  }

  private async plans(): Promise<Row[]> {
    const { items, total } = await this.team.call("plan.list", { limit: this.limit("plans") });
    const rows = items.map(({ id, title, status, progress }, place): Row => {
      const done = `${progress.completedTasks} of ${progress.totalTasks} done`;
      return {
        key: id,
        label: title,
        description: dotted(status !== "active" && status, done),
        tooltip: [title, dotted(id, `${sentence(status)} plan`, done)],
        ...PLANS[status],
        is: `plan ${status}`,
        element: id,
        title,
        open: place === 0,
        children: () => this.tasks(id, { plan: id }),
      };
    });
    return this.paged("plans", rows, total);
  }

  private async tasks(list: string, only: { text?: string; lane?: Lane; plan?: string }) {
    const limit = this.limit(list);
    const columns = ordered(await this.team.call("task.board", { ...only, limit }));
    const cards = columns.flatMap(({ items }) => items).slice(0, limit);
    const total = columns.reduce((sum, column) => sum + column.total, 0);
    const needy = new Set((await this.team.status()).needsYou.map(({ task }) => task));
    const rows = cards.map((card) => ({ ...row(list, card), ...(needy.has(card.id) && NEEDY) }));
    return this.paged(list, rows, total);
  }
}

function ordered(columns: Column[]): Column[] {
  return ORDER.flatMap((lane) => columns.filter((each) => each.lane === lane && each.total));
}

function row(list: string, { id, title, lane, priority, type, tags, note }: Card): Row {
  return {
    key: `${list}/${id}`,
    label: title,
    description: dotted(priority < 3 && lane !== "closed" && `P${priority}`, note),
    tooltip: [title, dotted(id, LANES[lane].title, type, `P${priority}`, ...tags), note],
    icon: LANES[lane].icon,
    color: LANES[lane].color,
    is: `task ${lane}`,
    click: "open",
    element: id,
    title,
    lane,
  };
}

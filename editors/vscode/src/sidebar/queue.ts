import type { Activity, Queued } from "../protocol";
import type { Team } from "../team";
import { dotted, moment, sentence, spent } from "../wording";
import { type Row, Tree } from "./tree";

export class QueueTree extends Tree {
  constructor(team: Team) {
    super("queue", team);
  }

  protected async rows(): Promise<Row[]> {
    const [{ items, total }, { landed }] = await Promise.all([
      this.team.call("queue", { limit: this.limit("queue") }),
      this.team.status(),
    ]);
    const rows = this.paged("queue", items.map(queuedRow), total);
    const children = () => landed.map(landedRow);
    const recent = { key: "landed", label: "Recently landed", open: true, children };
    return landed.length ? [...rows, recent] : rows;
  }
}

function looksOf({ stage, moving }: Queued): { icon: string; color?: string } {
  if (stage === "testing" || stage === "landing") return { icon: "loading~spin" };
  if (moving) return { icon: "history" };
  if (stage === "waiting") return { icon: "warning", color: "charts.red" };
  return { icon: "git-pull-request", color: "charts.purple" };
}

function queuedRow(entry: Queued): Row {
  const { id, title, reason, round } = entry;
  return {
    key: id,
    label: title,
    description: dotted(round > 1 && `round ${round}`, reason),
    tooltip: [title, dotted(id, `round ${round}`, `for ${entry.target}`), sentence(reason)],
    ...looksOf(entry),
    is: "task review",
    click: "review",
    element: id,
    title,
    lane: "review",
  };
}

function landedRow({ id, title, commit, since, spend, detail }: Activity): Row {
  const about = dotted(commit?.slice(0, 7), since !== null && moment(new Date(since * 1000)));
  return {
    key: `landed/${id}`,
    label: title,
    description: about,
    tooltip: [title, dotted(id, about, spent(spend)), detail],
    icon: "git-merge",
    color: "charts.green",
    is: "landed",
    click: "review",
    element: id,
    title,
  };
}

import { looksOf } from "../attention";
import type { Item } from "../protocol";
import type { Team } from "../team";
import { count, sentence } from "../wording";
import { type Row, Tree } from "./tree";

export class NeedsYouTree extends Tree {
  constructor(team: Team) {
    super("needsYou", team);
    team.onChange(() => {
      const value = team.summary?.needsYou ?? 0;
      this.view.badge = { value, tooltip: value ? `${count(value, "thing")} for you` : "" };
      const several = team.workspaces.length > 1;
      this.view.description = several ? team.workspace?.root.split(/[\\/]/).pop() : undefined;
    });
  }

  protected async rows(): Promise<Row[]> {
    const { needsYou } = await this.team.status();
    return this.paged("all", needsYou.slice(0, this.limit("all")).map(row), needsYou.length);
  }
}

function row(item: Item): Row {
  const { icon, color } = looksOf(item);
  const named = ["permission", "question", "plan"].includes(item.kind);
  return {
    key: item.id,
    label: named ? `${sentence(item.kind)}: ${item.title}` : item.title,
    description: item.why,
    tooltip: [item.title, item.why, item.detail],
    icon,
    color,
    is: `item ${item.kind}Item`,
    click: "openItem",
    item,
    element: item.task ?? undefined,
    title: item.title,
  };
}

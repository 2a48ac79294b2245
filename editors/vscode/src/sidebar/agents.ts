import type { Agent } from "../protocol";
import type { Team } from "../team";
import { count, dotted, spent } from "../wording";
import { type Row, Tree } from "./tree";

/** In the order in which they are listed. */
const STATES: Record<Agent["state"], { icon: string; color?: string }> = {
  held: { icon: "debug-pause", color: "notificationsWarningIcon.foreground" },
  running: { icon: "loading~spin", color: "charts.blue" },
  waiting: { icon: "history" },
  idle: { icon: "hubot" },
  disabled: { icon: "circle-slash", color: "disabledForeground" },
};

export class AgentsTree extends Tree {
  constructor(team: Team) {
    super("agents", team);
  }

  protected async rows(): Promise<Row[]> {
    const { items } = await this.team.call("agent.list", {});
    const rank = ({ role, state }: Agent) =>
      role === "director" ? -1 : Object.keys(STATES).indexOf(state);
    items.sort(
      (a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, "en", { numeric: true }),
    );
    return items.map(row);
  }
}

function row(agent: Agent): Row {
  const { id, name, state, detail, taskTitle } = agent;
  const pending = agent.pendingMessages > 0 && `${count(agent.pendingMessages, "message")} pending`;
  const about = dotted(agent.kind, agent.provider, agent.model, spent(agent.spend));
  return {
    key: id,
    label: name,
    description: dotted(taskTitle ?? (detail || state), pending, spent(agent.spend)),
    tooltip: [name, about, taskTitle, detail || state, pending],
    ...STATES[state],
    is: `agent ${state} ${agent.disabled ? "off" : "on"}`,
    click: "watch",
    element: id,
    title: name,
  };
}

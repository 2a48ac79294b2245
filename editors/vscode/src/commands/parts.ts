import type { Dashboard } from "../panels/dashboard";
import type { SessionPanels } from "../panels/session";
import type { Readers } from "../readers";
import type { Reviewing } from "../review/reviewing";
import type { TasksTree } from "../sidebar/tasks";
import type { Team } from "../team";

/** What commands act on. */
export interface Parts {
  team: Team;
  sessions: SessionPanels;
  dashboard: Dashboard;
  reviewing: Reviewing;
  readers: Readers;
  tasks: TasksTree;
}

/** By name, as in package.json after `stoneforge.ui.`. */
export type Commands = Record<string, (...args: never[]) => unknown>;

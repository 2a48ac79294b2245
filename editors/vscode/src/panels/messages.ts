// What passes between the extension and its webviews. A webview can ask for nothing but this.
import type {
  Activity,
  Column,
  Entry,
  Graph,
  Item,
  Lane,
  Metrics,
  Session,
  Titled,
} from "../protocol";

/** As much of one session as has been read. */
export interface Part {
  session: Session;
  entries: Entry[];
  /** The byte at which the entries begin. */
  start: number;
}

export interface Heading {
  title: string;
  director: boolean;
  task: boolean;
  activity: Activity | undefined;
  items: Item[];
  /** Folders that are left out when a path is shown. */
  roots: string[];
  connected: boolean;
}

export type ToSession =
  | { type: "heading"; heading: Heading }
  | { type: "parts"; parts: Part[]; earlier: boolean }
  | { type: "entries"; session: Session; entries: Entry[] }
  | { type: "sent"; ok: boolean };

export type SessionAction = "stop" | "resume" | "interrupt" | "review" | "open" | "takeOver";

export type FromSession =
  | { type: "ready" | "earlier" }
  | { type: "send"; text: string; how: "send" | "interrupt" | "plan" }
  | { type: "action"; action: SessionAction }
  | { type: "choose"; item: string; choice: number }
  | { type: "openItem"; item: string }
  | { type: "link"; target: string };

export interface Query {
  tab: "board" | "graph" | "metrics";
  plan: string;
  text: string;
  limit: number;
  range: string;
}

export type Sight =
  | { tab: "board"; columns: Column[]; needy: string[] }
  | { tab: "graph"; graph: Graph; plan: string }
  | { tab: "metrics"; days: Metrics; tasks: Metrics; agents: Metrics }
  | { tab: "nothing"; why: string };

export interface ToDashboard {
  plans: Titled[];
  sight: Sight;
}

export type FromDashboard =
  | { type: "query"; query: Query }
  | { type: "open" | "actions"; element: string; title: string; lane?: Lane }
  | { type: "move"; element: string; title: string; lane: Lane; to: Lane }
  | { type: "newTask" | "draftPlan" };

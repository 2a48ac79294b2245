// The part of docs/protocol.md that this client uses. Types only, so webviews may import it.

export type Lane = "backlog" | "waiting" | "ready" | "working" | "review" | "closed";

export interface Page<T> {
  items: T[];
  total: number;
}

export interface Workspace {
  uri: string;
  root: string;
  exists: boolean;
}

export interface Summary {
  leader: string | null;
  auto: boolean;
  trusted: boolean;
  needsYou: number;
  working: number;
  queued: number;
  waiting: number;
  ready: number;
  blocked: number;
  unread: number;
  todayUsd: number;
}

export interface Changed {
  workspace: string;
  ids: string[] | null;
  team: boolean;
  summary: Summary;
  attention: Item[];
  landed?: Titled[];
}

export interface Titled {
  id: string;
  title: string;
}

export interface Choice {
  title: string;
  operation: string;
  params: Record<string, string | boolean>;
  ask: string | null;
}

/** Something that needs the human. */
export interface Item extends Titled {
  kind: string;
  why: string;
  todo: string;
  task: string | null;
  detail: string;
  choices: Choice[];
}

export interface Spend {
  usd: number;
  estimatedUsd: number;
  tokens: number;
  unpricedTokens: number;
}

export interface Activity extends Titled {
  stage: "starting" | "working" | "queued" | "waiting" | "held" | "landed";
  detail: string;
  agent: string | null;
  session: string | null;
  spend: Spend;
  since: number | null;
  worktree: string | null;
  commit: string | null;
}

export interface Status {
  /** Where a task accepted now would land. */
  target: string | null;
  needsYou: Item[];
  working: Activity[];
  queued: Activity[];
  waiting: Activity[];
  landed: Activity[];
}

export interface Card extends Titled {
  lane: Lane;
  priority: number;
  type: string;
  tags: string[];
  note: string;
}

export interface Column extends Page<Card> {
  lane: Lane;
}

export interface Plan extends Titled {
  status: "draft" | "active" | "completed" | "cancelled";
  progress: { totalTasks: number; completedTasks: number };
}

export interface Graph {
  nodes: (Titled & { lane: Lane })[];
  edges: [string, string][];
  total: number;
  criticalPath: string[];
  criticalLength: number;
}

export interface Measure {
  key: string;
  label: string;
  spend: Spend;
  seconds: number;
  sessions: number;
  landed: number;
  firstPassRate: number | null;
}

export interface Metrics {
  rows: Measure[];
  total: Measure;
}

export interface Agent {
  id: string;
  name: string;
  role: "director" | "worker" | "steward";
  kind: string;
  provider: string | null;
  model: string | null;
  disabled: boolean;
  state: "running" | "waiting" | "held" | "idle" | "disabled";
  detail: string;
  task: string | null;
  taskTitle: string | null;
  session: string | null;
  pendingMessages: number;
  spend: Spend;
}

export interface Queued extends Titled {
  position: number;
  target: string;
  stage: string;
  reason: string;
  moving: boolean;
  round: number;
  head: string;
}

export interface Message {
  sender: string;
  content: string;
  createdAt: string;
}

export interface InboxItem extends Message {
  messageId: string;
  status: "unread" | "read" | "archived";
}

export interface ChangedFile {
  path: string;
  status: "added" | "deleted" | "renamed" | "modified";
  oldPath: string | null;
  added: number;
  removed: number;
  binary: boolean;
}

export interface Comment {
  id: string;
  text: string;
  author: string;
  commit: string;
  path: string | null;
  line: number | null;
  endLine: number | null;
  round: number;
  sent: boolean;
}

export interface Review extends Titled {
  target: string;
  round: number;
  reason: string;
  base: string;
  head: string;
  hasEarlierRound: boolean;
  protected: string[];
  message: string | null;
  files: ChangedFile[];
  comments: Comment[];
  tests: { passed: boolean; flaky: boolean; durationMs: number; output: string } | null;
}

export interface Session {
  id: string;
  job: string;
  agent: string;
  provider: string;
  model: string | null;
  startedAt: number;
  endedAt: number | null;
  ending: string | null;
  spend: Spend;
}

export type Event =
  | { type: "said"; kind: "prompt" | "remark"; text: string }
  | { type: "text"; text: string }
  | { type: "toolUse"; id: string; name: string; summary: string; detail?: string }
  | { type: "toolResult"; id: string; text: string; isError?: boolean }
  | { type: "failed" | "quotaWarning"; message: string }
  | { type: "started" | "usage" | "consumed" | "turnEnded" };

export interface Entry {
  at: number;
  event: Event;
}

export interface Excerpt {
  entries: Entry[];
  start: number;
}

export interface SessionEvent {
  subscription: string | number;
  session: Session;
  entries: Entry[];
}

type Id = { id: string };
type Paging = { limit?: number };

/** The calls whose results are read, each as its parameters and its result. */
export interface Calls {
  workspaces: [object, Workspace[]];
  setup: [object, { trusted: boolean }];
  status: [{ peek: true }, Status];
  queue: [Paging, Page<Queued>];
  metrics: [{ range: string; groupBy: string }, Metrics];
  "agent.list": [{ role?: string }, Page<Agent>];
  "daemon.start": [{ yes: boolean }, { started: boolean; message: string }];
  "dependency.graph": [{ plan?: string } & Paging, Graph];
  "director.ask": [{ text: string }, Id | null];
  "entity.list": [object, Page<Id & { name: string }>];
  "inbox.list": [{ status: string } & Paging, Page<InboxItem>];
  "message.thread": [Id, Page<Message>];
  "permission.list": [object, Page<Id & { job: string }>];
  "plan.draft": [{ goal: string }, { director: string } | null];
  "plan.list": [{ status?: string } & Paging, Page<Plan>];
  "review.file": [{ commit: string; path: string }, { text: string }];
  "review.show": [Id & { sinceLast: boolean }, Review];
  "session.list": [Id, Page<Session>];
  "session.show": [Id & { offset?: number }, { session: Session; excerpt: Excerpt }];
  "session.subscribe": [
    Id,
    { subscription: string | number; session: Session | null; excerpt: Excerpt | null },
  ];
  "task.board": [{ plan?: string; text?: string; lane?: Lane } & Paging, Column[]];
  "task.create": [{ title?: string; backlog?: boolean }, Titled];
  "task.merge-status": [Id, { merged: boolean }];
  "task.open": [Id, { worktree: string; command: string[] | null; env: Record<string, string> }];
  "view.open": [{ name: string }, { uri: string }];
}

// Making tasks and plans, and moving them along.
import { Uri, window, workspace } from "vscode";
import { ask, confirm, mention, option, pick } from "../messages";
import { DIRECTOR } from "../panels/session";
import type { Lane } from "../protocol";
import { elementOf, run, type Subject, viewOf } from "../subject";
import type { Team } from "../team";
import type { Commands, Parts } from "./parts";
import { ALL_LANES, pickTask } from "./picking";

const IDLE: Lane[] = ["ready", "waiting", "backlog"];
const BEGUN: Lane[] = ["working", "review"];
const PRIORITIES = ["Critical", "High", "Medium", "Low", "Minimal"];
const ACTIONS: [command: string, icon: string, label: string, lanes: Lane[]][] = [
  ["open", "go-to-file", "Open", ALL_LANES],
  ["delegate", "play", "Hand to an Agent", IDLE],
  ["review", "git-pull-request", "Review the Change", BEGUN],
  ["watch", "comment-discussion", "Show the Session", [...BEGUN, "closed"]],
  ["makeReady", "circle-large-outline", "Move to Ready", ["backlog", "closed"]],
  ["toBacklog", "archive", "Move to the Backlog", ["ready", "waiting", "working"]],
  ["setPriority", "arrow-up", "Set Priority…", [...IDLE, ...BEGUN]],
  ["closeTask", "close", "Close Without Landing", [...IDLE, ...BEGUN]],
];

export async function openView(team: Team, name: string): Promise<void> {
  await window.showTextDocument(Uri.parse((await team.call("view.open", { name })).uri));
}

/** The selection, as the server takes it. The file is saved, since an agent reads it from git. */
async function selectedPlace(): Promise<object> {
  const editor = window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") throw new Error("Select some lines of a file first.");
  if (editor.document.isDirty) await editor.document.save();
  const { start, end } = editor.selection;
  const point = ({ line, character }: typeof start) => ({ line, character });
  const uri = editor.document.uri.toString();
  return { uri, workspace: uri, range: { start: point(start), end: point(end) } };
}

function unsavedFileOf(id: string) {
  return workspace.textDocuments.find((each) => each.isDirty && viewOf(each.uri)?.id === id);
}

export function taskCommands({ team, sessions, tasks }: Parts): Commands {
  /** A command on one task, which from the palette asks for that task. */
  function onTask(title: string, lanes: Lane[], act: (id: string, task: Subject) => unknown) {
    return async (given?: Subject) => {
      const id = elementOf(given, "tasks");
      const task = id ? { ...given, element: id } : await pickTask(team, title, lanes);
      if (task?.element) await act(task.element, task);
    };
  }

  async function laneOf(id: string): Promise<Lane | undefined> {
    const columns = await team.call("task.board", { text: id });
    return columns.find(({ items }) => items.some((each) => each.id === id))?.lane;
  }

  /** Taking a task away from an agent is asked about first. */
  async function mayDrop(id: string, { title }: Subject, verb: string): Promise<boolean> {
    const lane = await laneOf(id);
    const detail =
      "Its agent stops and nothing lands. The work so far is kept, and can be restored.";
    const begun = lane !== undefined && BEGUN.includes(lane);
    return !begun || confirm(`${verb} “${title ?? id}”?`, detail, verb);
  }

  async function create(place?: object): Promise<void> {
    const title = await ask("New Task", { placeHolder: "What to do, in one line" });
    if (!title) return;
    // Under auto-dispatch an agent would take it before it has a description.
    const backlog = team.summary?.auto === true || place !== undefined;
    const task = await team.call("task.create", { ...place, title, backlog });
    await team.survey();
    mention(`Created ${task.id}${backlog ? " in the backlog" : ""}.`);
    if (!place) await openView(team, task.id);
  }

  async function delegateNew(place?: object): Promise<void> {
    const title = await ask("Hand to an Agent", { placeHolder: "What to do, in one line" });
    if (title) await team.act("task.delegate", { ...place, title });
  }

  async function pickPlan(): Promise<string | undefined> {
    const { items } = await team.call("plan.list", { status: "draft", limit: 100 });
    if (!items.length) throw new Error("No plan is a draft.");
    const options = items.map(({ id, title }) => option(id, "checklist", title, id));
    return pick("Activate a Plan", options);
  }

  return {
    newTask: () => create(),
    newTaskFromSelection: async () => create(await selectedPlace()),
    delegateNew: () => delegateNew(),
    delegateSelection: async () => delegateNew(await selectedPlace()),
    open: (subject: Subject) => subject.element && openView(team, subject.element),

    async findTask() {
      const task = await pickTask(team, "Go to Task", ALL_LANES);
      if (task?.element) await openView(team, task.element);
    },

    taskActions: onTask("Task Actions", ALL_LANES, async (id, task) => {
      const lane = await laneOf(id);
      const offered = ACTIONS.filter(([, , , lanes]) => lane && lanes.includes(lane));
      const options = offered.map(([command, icon, label]) => option(command, icon, label));
      const command = await pick(task.title ?? id, options);
      if (command) await run(command, task);
    }),

    delegate: onTask("Hand to an Agent", IDLE, async (id) => {
      await unsavedFileOf(id)?.save();
      await team.act("task.delegate", { id });
    }),

    makeReady: onTask("Move to Ready", ["backlog", "closed"], async (id) => {
      if ((await laneOf(id)) === "closed") await team.act("task.reopen", { id });
      else await team.act("update", { id, status: "open" });
    }),

    toBacklog: onTask("Move to the Backlog", ["ready", "waiting"], async (id, task) => {
      if (!(await mayDrop(id, task, "Put Aside"))) return;
      // Work that has begun cannot go straight to the backlog, but the column has both.
      const status = (await laneOf(id)) === "working" ? "deferred" : "backlog";
      await team.act("update", { id, status });
    }),

    closeTask: onTask("Close a Task", [...IDLE, ...BEGUN], async (id, task) => {
      if (await mayDrop(id, task, "Close")) await team.act("task.close", { id }, `Closed ${id}.`);
    }),

    setPriority: onTask("Set Priority", [...IDLE, ...BEGUN], async (id, { title }) => {
      const options = PRIORITIES.map((name, at) => option(at + 1, "", `P${at + 1}`, name));
      const priority = await pick(title ?? id, options);
      if (priority) await team.act("update", { id, priority });
    }),

    revert: onTask("Revert a Landed Task", ["closed"], async (id, { title }) => {
      const detail =
        "A new task takes the change back out. It is tested and landed like any other.";
      if (!(await confirm(`Revert “${title ?? id}”?`, detail, "Revert"))) return;
      await team.act("task.revert", { id }, "The revert is in the merge queue.");
    }),

    async draftPlan() {
      const prompt = "The director reads the repository and drafts tasks, for you to edit";
      const goal = await ask("Plan a Goal", { prompt, placeHolder: "What you want" });
      if (goal && (await team.act("plan.draft", { goal }))) sessions.show(DIRECTOR);
    },

    async askAboutSelection() {
      const place = await selectedPlace();
      const text = await ask("Ask the Director", { placeHolder: "A question about these lines" });
      if (text && (await team.act("director.ask", { ...place, text }))) sessions.show(DIRECTOR);
    },

    async startPlan(subject?: Subject) {
      const id = elementOf(subject, "plans") ?? (await pickPlan());
      if (!id) return;
      await unsavedFileOf(id)?.save();
      await team.act("plan.start", { id });
    },

    groupByPlan: () => tasks.groupBy("plan"),
    groupByState: () => tasks.groupBy("state"),
    filterTasks: () => tasks.askForFilter(),
    clearFilter: () => tasks.filter(""),
    showMore: (extend: () => void) => extend(),
  };
}

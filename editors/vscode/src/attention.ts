// What needs the human: showing an item, answering it, and calling them to it.
import { env, Uri, window, workspace } from "vscode";
import { ask, confirm, guarded, inert, mention, option, pick } from "./messages";
import type { Changed, Choice, Item } from "./protocol";
import { run } from "./subject";
import type { Team } from "./team";
import { oneLine } from "./wording";

const LOOKS: Record<string, { icon: string; color: string; open?: string }> = {
  trust: {
    icon: "workspace-untrusted",
    color: "notificationsWarningIcon.foreground",
    open: "See What Would Run",
  },
  login: { icon: "key", color: "charts.red" },
  permission: {
    icon: "shield",
    color: "notificationsWarningIcon.foreground",
    open: "Show Session",
  },
  question: { icon: "question", color: "charts.blue", open: "Show Session" },
  review: { icon: "git-pull-request", color: "charts.purple", open: "Review" },
  landing: { icon: "git-merge", color: "charts.red" },
  attempts: { icon: "error", color: "charts.red", open: "Show Session" },
  budget: { icon: "credit-card", color: "charts.red" },
  held: { icon: "debug-pause", color: "notificationsWarningIcon.foreground" },
  plan: { icon: "checklist", color: "charts.blue", open: "Open Plan" },
};
const MOST_NOTIFICATIONS = 2;

export function looksOf(item: Item): { icon: string; color: string; open?: string } {
  return LOOKS[item.kind] ?? { icon: "info", color: "charts.blue" };
}

/** Open what the decision rests on. */
export async function openItem(team: Team, item: Item): Promise<void> {
  if (item.kind === "trust") return run(item.choices.length ? "setUp" : "openConfiguration");
  if (item.kind === "plan") return run("open", { element: item.task });
  if (item.kind === "review" && item.choices.length) return run("review", { element: item.task });
  if (item.kind === "review") return void (await env.openExternal(Uri.parse(item.todo)));
  const job = looksOf(item).open && (await jobOf(team, item));
  return job ? run("watch", { element: job }) : explain(team, item);
}

async function jobOf(team: Team, item: Item): Promise<string | undefined> {
  if (item.task) return item.task;
  const { items } = await team.call("permission.list", {});
  return items.find(({ id }) => id === item.id)?.job;
}

async function explain(team: Team, item: Item): Promise<void> {
  const advice = !item.todo.startsWith("sf ") && item.todo;
  const detail = [item.why, item.detail.slice(-1500), advice].filter(Boolean).join("\n\n");
  const options = { modal: true, detail: inert(detail) };
  const choice = await window.showInformationMessage(inert(item.title), options, ...item.choices);
  if (choice) await choose(team, item, choice);
}

export async function offerChoices(team: Team, item: Item): Promise<void> {
  const [only, second] = item.choices;
  if (!only || item.kind === "trust") return openItem(team, item);
  const options = item.choices.map((each) => option(each, "", each.title + (each.ask ? "…" : "")));
  const choice = only.ask && !second ? only : await pick(item.title, options, oneLine(item.why));
  if (choice) await choose(team, item, choice);
}

export async function choose(team: Team, item: Item, choice: Choice): Promise<void> {
  const { operation, params } = choice;
  const subject = { element: params.id, title: item.title };
  // These have more to do in an editor, such as applying what is typed in the plan's file.
  if (operation === "plan.start") return run("startPlan", subject);
  if (operation === "task.close") return run("closeTask", subject);
  if (operation === "plan.cancel") {
    const detail = "Its open tasks go to the backlog.";
    if (!(await confirm(`Cancel “${item.title}”?`, detail, "Cancel the Plan"))) return;
  }
  const text = choice.ask && (await ask(`${choice.title}: ${item.title}`, { prompt: item.why }));
  if (text === undefined) return;
  await team.act(operation, choice.ask ? { ...params, [choice.ask]: text } : params);
}

/** `onScreen` says whether a panel in view already offers an item. */
export function announce(team: Team, change: Changed, onScreen: (item: Item) => boolean): void {
  for (const task of change.landed ?? []) mention(`Landed: ${task.title}`);
  if (!workspace.getConfiguration("stoneforge").get("notifications")) return;
  const items = change.attention.filter((item) => item.kind !== "trust" && !onScreen(item));
  if (items.length > MOST_NOTIFICATIONS) {
    void guarded(async () => {
      const message = `${items.length} things need you.`;
      if (!(await window.showInformationMessage(message, "Go Through Them"))) return;
      team.choose(change.workspace);
      await run("needsYou");
    })();
  } else {
    for (const item of items) void guarded(notify)(team, change.workspace, item);
  }
}

async function notify(team: Team, folder: string, item: Item): Promise<void> {
  const open = { title: looksOf(item).open ?? "Details" };
  // Nothing is approved from a notification that cannot show all of it.
  const whole = item.kind === "permission" && !item.why.endsWith("…");
  const answers = item.choices.filter(({ ask, params }) =>
    whole ? !ask && !params.always : item.kind === "question",
  );
  const message = inert(oneLine(`${item.title} — ${item.why}`, 600));
  const picked = await window.showInformationMessage(message, ...answers, open);
  if (!picked) return;
  team.choose(folder);
  const choice = answers.find((each) => each === picked);
  await (choice ? choose(team, item, choice) : openItem(team, item));
}

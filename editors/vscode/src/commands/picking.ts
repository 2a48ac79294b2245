// Asking which task or agent a command from the palette is for.
import { window } from "vscode";
import { coalesce } from "../coalesce";
import { guarded, type Option, option, pick } from "../messages";
import type { Lane } from "../protocol";
import type { Subject } from "../subject";
import type { Team } from "../team";
import { dotted, LANES, number } from "../wording";

const PER_LANE = 20;
export const ALL_LANES: Lane[] = ["working", "review", "ready", "waiting", "backlog", "closed"];

/** The server does the matching, so this is as quick with 10,000 tasks as with ten. */
export function pickTask(team: Team, title: string, lanes: Lane[]): Promise<Subject | undefined> {
  const box = window.createQuickPick<Option<Subject>>();
  box.title = title;
  box.placeholder = "Words of a title, a tag or an id";
  let searched: string | undefined;
  let accepted = false;
  const search = async () => {
    const text = box.value;
    box.busy = true;
    const columns = await team.call("task.board", { text, limit: PER_LANE });
    const shown = lanes.flatMap((lane) => columns.filter((each) => each.lane === lane));
    const total = shown.reduce((sum, column) => sum + column.total, 0);
    box.items = shown
      .flatMap(({ items }) => items)
      .map(({ id, title, lane, note }) => {
        const about = dotted(LANES[lane].title, note, id);
        const subject = { element: id, title, lane };
        return { ...option(subject, LANES[lane].icon, title, about), alwaysShow: true };
      });
    const cut = total > box.items.length && `${box.items.length} of ${number(total)}`;
    box.title = dotted(title, cut, total === 0 && "no such task");
    box.busy = false;
    searched = text;
  };
  return new Promise((resolve) => {
    const finish = (subject: Subject | undefined) => {
      resolve(subject);
      box.dispose();
    };
    const refresh = coalesce(
      guarded(async () => {
        await search();
        // Enter came before the results. It counts only if they leave no doubt.
        if (accepted && searched === box.value) {
          accepted = false;
          if (box.items.length === 1) finish(box.items[0]?.value);
        }
      }),
    );
    box.onDidChangeValue(refresh);
    box.onDidAccept(() => {
      accepted = true;
      if (searched === box.value) finish(box.selectedItems[0]?.value);
    });
    box.onDidHide(() => finish(undefined));
    box.show();
    refresh();
  });
}

export async function pickAgent(team: Team, title: string): Promise<Subject | undefined> {
  const { items } = await team.call("agent.list", {});
  if (!items.length) throw new Error("There is no agent yet. Hand a task to one first.");
  const options = items.map(({ id, name, state, taskTitle }) =>
    option({ element: id, title: name }, "hubot", name, dotted(state, taskTitle)),
  );
  return pick(title, options);
}

/** Of what is under way or has just landed. */
export async function pickActivity(team: Team, title: string): Promise<Subject | undefined> {
  const { working, queued, waiting, landed } = await team.status();
  const options = [...working, ...queued, ...waiting, ...landed]
    .filter(({ session }) => session)
    .map(({ id, title, stage, agent, detail }) => {
      const icon = stage === "working" ? "play-circle" : "history";
      return option({ element: id, title }, icon, title, dotted(agent, detail));
    });
  if (!options.length) throw new Error("No agent is at work. Hand a task to one first.");
  return pick(title, options);
}

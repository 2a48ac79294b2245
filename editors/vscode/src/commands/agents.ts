// Watching and steering agents, and answering them.
import { window } from "vscode";
import { choose, looksOf, offerChoices, openItem } from "../attention";
import { ask, confirm, mention, option, pick } from "../messages";
import { DIRECTOR } from "../panels/session";
import { READER_SCHEME } from "../readers";
import { elementOf, type Subject } from "../subject";
import { moment } from "../wording";
import type { Commands, Parts } from "./parts";
import { pickActivity, pickAgent } from "./picking";

export function agentCommands({ team, sessions, readers }: Parts): Commands {
  function on(picker: typeof pickAgent, title: string, act: (id: string, name: string) => unknown) {
    return async (given?: Subject) => {
      const id = elementOf(given, "tasks");
      const subject = id ? { ...given, element: id } : await picker(team, title);
      if (subject?.element) await act(subject.element, subject.title ?? subject.element);
    };
  }

  function answer(operation: string) {
    return async ({ item }: Subject) => {
      const choice = item?.choices.find((each) => each.operation === operation);
      if (item && choice) await choose(team, item, choice);
    };
  }

  async function watch(id: string): Promise<void> {
    const { items } = await team.call("agent.list", {});
    const agent = items.find((each) => each.id === id);
    const director = items.findLast(({ role }) => role === "director");
    sessions.show(agent && agent === director ? DIRECTOR : (agent?.task ?? id));
  }

  async function openThread(id: string, sender: string): Promise<void> {
    const { items } = await team.call("message.thread", { id });
    const nameOf = await team.naming();
    const said = items.map(
      (each) =>
        `## ${nameOf(each.sender)}, ${moment(new Date(each.createdAt))}\n\n${each.content}\n`,
    );
    await readers.show(`Message from ${sender}.md`, id, said.join("\n"));
  }

  return {
    director: () => sessions.show(DIRECTOR),
    watch: on(pickActivity, "Show a Session", watch),
    stop: on(pickActivity, "Stop an Agent", (id) =>
      team.act("session.stop", { id }, "Stopped. Its work is kept."),
    ),
    resume: on(pickActivity, "Resume an Agent", (id) => team.act("session.resume", { id })),
    interrupt: on(pickActivity, "Interrupt", (id) => team.act("session.interrupt", { id })),

    takeOver: on(pickActivity, "Take Over in a Terminal", async (id, name) => {
      const detail = "Its agent stops, and the conversation goes on with you in a terminal.";
      if (!(await confirm(`Take over “${name}”?`, detail, "Take Over"))) return;
      const { worktree, command, env } = await team.call("task.open", { id });
      const [shellPath, ...shellArgs] = command ?? [];
      window.createTerminal({ name: id, cwd: worktree, env, shellPath, shellArgs }).show();
    }),

    messageAgent: on(pickAgent, "Message an Agent", async (id, name) => {
      const text = await ask(`Message to ${name}`);
      if (text) await team.act("agent.send", { id, text });
    }),
    disableAgent: on(pickAgent, "Disable an Agent", (id) => team.act("agent.disable", { id })),
    enableAgent: on(pickAgent, "Enable an Agent", (id) => team.act("agent.enable", { id })),

    async needsYou() {
      const { needsYou } = await team.status();
      if (!needsYou.length) return mention("Nothing needs you.");
      const options = needsYou.map((item) =>
        option(item, looksOf(item).icon, item.title, item.why),
      );
      const item = needsYou.length > 1 ? await pick("Needs You", options) : needsYou[0];
      if (item) await openItem(team, item);
    },
    openItem: ({ item }: Subject) => item && openItem(team, item),
    respond: ({ item }: Subject) => item && offerChoices(team, item),
    allow: answer("permission.allow"),
    deny: answer("permission.deny"),

    async openMessage({ element: id, title }: Subject) {
      if (!id) return;
      await openThread(id, title ?? id);
      await team.act("inbox.read", { ids: [id] });
    },

    async reply(subject?: Subject) {
      const open = window.activeTextEditor?.document.uri;
      const reading = open?.scheme === READER_SCHEME ? open : undefined;
      const id = subject?.element ?? reading?.query;
      const content = id && (await ask("Reply"));
      if (!id || !content) return;
      await team.act("message.reply", { id, content }, "Sent.");
      await team.act("inbox.read", { ids: [id] });
      if (reading?.query === id) await openThread(id, reading.path.replace(/^.*from |\.md$/g, ""));
    },
    archive: ({ element }: Subject) => team.act("inbox.archive", { ids: [element] }),
    readAll: () => team.act("inbox.read-all", {}),
  };
}

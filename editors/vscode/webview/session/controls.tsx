// All that the human can press or type in a session panel.
import { useEffect, useState } from "preact/hooks";
import type { FromSession, Heading, SessionAction, ToSession } from "../../src/panels/messages";
import type { Item } from "../../src/protocol";
import { dotted, oneLine, sentence, spent } from "../../src/wording";
import { host, remember, useMessages } from "../host";
import { Icon, IconButton } from "../parts";
import { readable } from "./blocks";

const STAGE_ICONS: Record<string, [string, string]> = {
  working: ["loading", "charts.blue"],
  queued: ["git-pull-request", "charts.purple"],
  held: ["debug-pause", "notificationsWarningIcon.foreground"],
  landed: ["git-merge", "charts.green"],
};
const HEADINGS: Record<string, string> = {
  permission: "Permission needed",
  question: "The agent has a question",
  review: "Ready for review",
  attempts: "Out of attempts",
  budget: "Out of budget",
  held: "On hold",
  landing: "It cannot land yet",
};
const OPENS: Record<string, string> = {
  review: "Review the change",
  plan: "Open the plan",
  trust: "See what would run",
};

export function post(message: FromSession): void {
  host.postMessage(message);
}

export function Header({ heading }: { heading: Heading }) {
  const { title, task, activity, connected, items } = heading;
  const stage = activity?.stage;
  const asking = items.length > 0 && stage === "working";
  const [icon, color] = asking
    ? ["bell-dot", "notificationsWarningIcon.foreground"]
    : (STAGE_ICONS[stage ?? ""] ?? ["hubot", "descriptionForeground"]);
  const doing = stage === "working" ? (asking ? "Waits for you" : "Working") : activity?.detail;
  const button = (action: SessionAction, icon: string, title: string) => (
    <IconButton icon={icon} title={title} onClick={() => post({ type: "action", action })} />
  );
  const about = activity && dotted(task && activity.agent, spent(activity.spend));
  return (
    <header>
      <Icon name={connected ? icon : "debug-disconnect"} color={color} />
      <div class="clipped spacer">
        <h1 class="clipped">{title}</h1>
        <div class="clipped muted" role="status">
          {connected ? dotted(sentence(doing || "Idle"), about) : "Reconnecting to Stoneforge…"}
        </div>
      </div>
      {task && button("open", "go-to-file", "Open the task")}
      {task && activity?.session && button("review", "diff", "Show the change")}
      {task &&
        (stage === "working" || stage === "held") &&
        button("takeOver", "terminal", "Take over in a terminal")}
      {stage === "working" && button("stop", "debug-stop", "Stop the agent, keeping its work")}
      {stage === "held" && button("resume", "debug-continue", "Resume")}
    </header>
  );
}

export function Need({ item }: { item: Item }) {
  const open = OPENS[item.kind];
  // A change is approved beside its diff, and words for the agent go in the box below.
  const choices = ["review", "question", "trust"].includes(item.kind) ? [] : item.choices;
  return (
    <section class="need" aria-label={`Needs you: ${item.kind}`}>
      <h2>{item.kind === "plan" ? item.title : (HEADINGS[item.kind] ?? "This needs you")}</h2>
      <p>{item.why}</p>
      {!item.why.includes(item.detail) && <pre>{readable(item.detail)}</pre>}
      <div class="buttons">
        {open && (
          <button
            type="button"
            class="primary"
            onClick={() => post({ type: "openItem", item: item.id })}
          >
            {open}
          </button>
        )}
        {choices.map(
          ({ title, ask, operation }, choice) =>
            operation !== "agent.send" && (
              <button
                type="button"
                key={title}
                title={title}
                class={choice === 0 && !open ? "primary" : ""}
                onClick={() => post({ type: "choose", item: item.id, choice })}
              >
                {oneLine(title, 48) + (ask ? "…" : "")}
              </button>
            ),
        )}
      </div>
    </section>
  );
}

/** Unsent words outlive a restarted server, a reloaded window and the end of the session. */
export function Composer(props: { heading: Heading; open: boolean; fresh: boolean }) {
  const { heading, open, fresh } = props;
  const [text, setText] = useState((host.getState() as { draft?: string }).draft ?? "");
  useEffect(() => remember({ draft: text }), [text]);
  const [sending, setSending] = useState(false);
  // The words stay in the box until they are known to have arrived.
  useMessages<ToSession>((message) => {
    if (message.type !== "sent") return;
    setSending(false);
    if (message.ok) setText("");
  });
  if (!open && !text) return null;
  const { director, activity, items, connected } = heading;
  const working = activity?.stage === "working";
  const blocked = sending || !text.trim() || !connected;
  const send = (how: "send" | "interrupt" | "plan") => {
    if (blocked) return;
    setSending(true);
    post({ type: "send", text: text.trim(), how });
  };
  const planning = director && fresh;
  const placeholder = items.some(({ kind }) => kind === "question")
    ? "Answer the question"
    : items.some(({ kind }) => kind === "plan")
      ? "Ask for changes to the plan"
      : director
        ? "Describe a goal, or ask about the code"
        : working
          ? "Steer the agent"
          : "Tell the agent something";
  const button = (how: Parameters<typeof send>[0], title: string, primary: boolean) => (
    <button
      type="button"
      class={primary ? "primary" : ""}
      disabled={blocked}
      onClick={() => send(how)}
    >
      {title}
    </button>
  );
  return (
    <div class="composer">
      <textarea
        aria-label="Message"
        placeholder={placeholder}
        value={text}
        readOnly={sending}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          send(planning ? "plan" : "send");
        }}
      />
      <div class="buttons">
        <span class="clipped muted spacer">Enter sends. Shift+Enter starts a line.</span>
        {working && button("interrupt", "Interrupt and send", false)}
        {planning && button("send", "Ask", false)}
        {director && !working && button("plan", planning ? "Draft a plan" : "New plan", planning)}
        {!planning && button("send", "Send", true)}
      </div>
    </div>
  );
}

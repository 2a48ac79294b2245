import "../base.css";
import "./session.css";
import { render } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Heading, Part, ToSession } from "../../src/panels/messages";
import { remember, useMessages } from "../host";
import { Empty } from "../parts";
import { Composer, Header, Need, post } from "./controls";
import { SessionPart } from "./transcript";

const NEAR_END_PX = 40;

function Panel() {
  const [heading, setHeading] = useState<Heading>();
  const [parts, setParts] = useState<Part[]>([]);
  const [earlier, setEarlier] = useState(false);
  const log = useRef<HTMLElement>(null);
  const following = useRef(true);

  useMessages<ToSession>((message) => {
    if (message.type === "heading") setHeading(message.heading);
    if (message.type === "parts") {
      setParts(message.parts);
      setEarlier(message.earlier);
    }
    if (message.type === "entries") setParts((before) => extended(before, message));
  });
  useEffect(() => post({ type: "ready" }), []);
  useLayoutEffect(() => {
    if (following.current) log.current?.scrollTo(0, log.current.scrollHeight);
  });

  if (!heading) return null;
  const stage = heading.activity?.stage;
  const open = !heading.task || (stage !== undefined && stage !== "queued" && stage !== "landed");
  return (
    <>
      <Header heading={heading} />
      <main
        ref={log}
        aria-live="polite"
        aria-label="Transcript"
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          following.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
        }}
      >
        {earlier && (
          <button type="button" class="earlier" onClick={() => post({ type: "earlier" })}>
            Show earlier
          </button>
        )}
        {parts.map((part) => (
          <SessionPart
            key={part.session.id}
            part={part}
            live={stage === "working" && part.session.endedAt === null}
            roots={heading.roots}
          />
        ))}
        {!parts.length && <NothingYet heading={heading} />}
      </main>
      <footer>
        <div class="needs">
          {heading.items.map((item) => (
            <Need key={item.id} item={item} />
          ))}
        </div>
        <Composer heading={heading} open={open} fresh={!parts.length && !heading.activity} />
      </footer>
    </>
  );
}

function NothingYet({ heading: { director, activity } }: { heading: Heading }) {
  return director && !activity ? (
    <Empty icon="sparkle" title="What should the team do?">
      <p>
        The director reads the repository and drafts a plan. You edit it, and no agent changes
        anything until you activate it.
      </p>
    </Empty>
  ) : (
    <Empty icon="comment-discussion" title="No session yet">
      <p>{activity?.detail ?? "What the agent says and does will appear here."}</p>
    </Empty>
  );
}

function extended(parts: Part[], { session, entries }: Omit<Part, "start">): Part[] {
  if (!parts.some((part) => part.session.id === session.id)) {
    return [...parts, { session, entries, start: 0 }];
  }
  return parts.map((part) =>
    part.session.id === session.id
      ? { ...part, session, entries: part.entries.concat(entries) }
      : part,
  );
}

function follow(event: Event): void {
  const link = event.target instanceof Element && event.target.closest("[data-target]");
  if (!link) return;
  event.preventDefault();
  post({ type: "link", target: link.getAttribute("data-target") ?? "" });
}

document.addEventListener("click", follow);
document.addEventListener("keydown", (event) => event.key === "Enter" && follow(event));
remember({ subject: decodeURIComponent(document.body.dataset.state ?? "") });
render(<Panel />, document.getElementById("root") as HTMLElement);

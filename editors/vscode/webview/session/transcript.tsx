import { useMemo, useState } from "preact/hooks";
import type { Part } from "../../src/panels/messages";
import { count, dotted, duration, moment, sentence, spent } from "../../src/wording";
import { Icon } from "../parts";
import { type Block, blocksOf, type Call, readable } from "./blocks";
import { isPath, Markdown } from "./markdown";

const LONG_PROMPT = 700;
const CALLS_IN_VIEW = 5;

interface Setting {
  live: boolean;
  roots: string[];
}

export function SessionPart({ part, ...setting }: { part: Part } & Setting) {
  const { session, entries } = part;
  const { startedAt, endedAt, ending } = session;
  const all = useMemo(() => blocksOf(entries), [entries]);
  // The last remark says how it ended, which the line below does with more.
  const last = all.at(-1);
  const blocks =
    ending && last?.kind === "remark" && last.text.endsWith(ending) ? all.slice(0, -1) : all;
  return (
    <section>
      <div class="rule">
        {dotted(moment(new Date(startedAt * 1000)), session.provider, session.model)}
      </div>
      {blocks.map((block) => (
        <Drawn key={block.key} block={block} {...setting} />
      ))}
      {endedAt !== null && (
        <p class="remark">
          {dotted(sentence(ending ?? "ended"), duration(endedAt - startedAt), spent(session.spend))}
        </p>
      )}
    </section>
  );
}

function Drawn({ block, ...setting }: { block: Block } & Setting) {
  switch (block.kind) {
    case "calls":
      return <Calls calls={block.calls} {...setting} />;
    case "text":
      return <Markdown text={block.text} />;
    case "remark":
      return <p class="remark">{block.text}</p>;
    case "failure":
      return (
        <p class="failure">
          <Icon name="error" color="errorForeground" /> {block.text}
        </p>
      );
    case "prompt":
      return block.text.length > LONG_PROMPT ? (
        <details class="brief">
          <summary>
            <Icon name="chevron-right" />
            <span class="name">Brief</span>
            <span class="clipped muted">{block.text.slice(0, 200).replace(/^#+ /gm, "")}</span>
          </summary>
          <Markdown text={block.text} />
        </details>
      ) : (
        <div class="prompt">
          <Markdown text={block.text} />
        </div>
      );
  }
}

function Calls({ calls, ...setting }: { calls: Call[] } & Setting) {
  const [all, setAll] = useState(false);
  const hidden = all || calls.length <= CALLS_IN_VIEW + 1 ? 0 : calls.length - CALLS_IN_VIEW;
  return (
    <div class="calls">
      {hidden > 0 && (
        <button type="button" class="link" onClick={() => setAll(true)}>
          {count(hidden, "earlier step")}
        </button>
      )}
      {calls.slice(hidden).map((call, at) => (
        <ToolCall key={hidden + at} call={call} {...setting} />
      ))}
    </div>
  );
}

function ToolCall({ call, live, roots }: { call: Call } & Setting) {
  const [open, setOpen] = useState(false);
  const summary = roots.reduce((text, root) => text.replaceAll(`${root}/`, ""), call.summary);
  const file = isPath(summary) || (summary !== call.summary && !/\s/.test(summary));
  const pending = live ? "loading" : "circle-small";
  const outcome = call.failed ? "error" : call.result === undefined ? pending : "check";
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron-right" />
        <span class="name">{call.name.replace(/^mcp__.+?__/, "")}</span>
        {file ? (
          <button type="button" class="link clipped" data-target={summary}>
            {summary}
          </button>
        ) : (
          <span class="clipped muted">{summary}</span>
        )}
        <span class="spacer" />
        <span
          role="img"
          aria-label={call.failed ? "Failed" : outcome === "check" ? "Done" : "Begun"}
        >
          <Icon name={outcome} color={call.failed ? "errorForeground" : "descriptionForeground"} />
        </span>
      </summary>
      {open && call.detail && <pre>{readable(call.detail)}</pre>}
      {open && call.result && <pre class="result">{call.result}</pre>}
    </details>
  );
}

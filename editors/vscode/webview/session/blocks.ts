// From a transcript's entries to what is drawn: each tool call with its result, in runs.
import type { Entry } from "../../src/protocol";

export interface Call {
  name: string;
  summary: string;
  detail: string;
  result?: string;
  failed?: boolean;
}

export type Block = { key: string } & (
  | { kind: "text" | "prompt" | "remark" | "failure"; text: string }
  | { kind: "calls"; calls: Call[] }
);

export function blocksOf(entries: Entry[]): Block[] {
  const blocks: Block[] = [];
  const calls = new Map<string, Call>();
  let previous = { at: 0, place: 0 };
  for (const { at, event } of entries) {
    // A key outlasts reading further back, so that what was unfolded stays so.
    previous = { at, place: at === previous.at ? previous.place + 1 : 0 };
    const key = `${at}/${previous.place}`;
    const last = blocks.at(-1);
    if (event.type === "toolUse") {
      const call = { name: event.name, summary: event.summary, detail: event.detail ?? "" };
      calls.set(event.id, call);
      if (last?.kind === "calls") last.calls.push(call);
      else blocks.push({ key, kind: "calls", calls: [call] });
    } else if (event.type === "toolResult") {
      Object.assign(calls.get(event.id) ?? {}, { result: event.text, failed: event.isError });
    } else if (event.type === "text") {
      blocks.push({ key, kind: "text", text: event.text });
    } else if (event.type === "said") {
      blocks.push({ key, kind: event.kind, text: event.text });
    } else if (event.type === "failed" || event.type === "quotaWarning") {
      blocks.push({ key, kind: "failure", text: event.message });
    }
  }
  return blocks;
}

/** A tool's arguments come as JSON, in which a script or a file would be one escaped line. */
export function readable(detail: string): string {
  try {
    const fields = Object.entries(JSON.parse(detail.startsWith("{") ? detail : ""));
    return fields
      .map(([name, value]) => {
        const text = typeof value === "string" ? value : JSON.stringify(value);
        return `${name}:${text.includes("\n") ? "\n" : " "}${text.trimEnd()}`;
      })
      .join("\n");
  } catch {
    return detail;
  }
}

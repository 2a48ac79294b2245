import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Card, Column, Lane } from "../../src/protocol";
import { LANES, number } from "../../src/wording";
import { Icon } from "../parts";
import { post } from "./post";

/** Where a card may be dropped. Waiting and review are states that no hand puts a task in. */
const MOVES: Record<Lane, Lane[]> = {
  backlog: ["ready", "working", "closed"],
  waiting: ["backlog", "working", "closed"],
  ready: ["backlog", "working", "closed"],
  working: ["backlog", "closed"],
  review: ["closed"],
  closed: ["ready"],
};
const DROPS: Partial<Record<Lane, string>> = {
  backlog: "Put aside",
  ready: "Make ready",
  working: "Hand to an agent",
  closed: "Close, not landed",
};
const STEPS: Record<string, [across: number, down: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

interface Props {
  columns: Column[];
  needy: string[];
  onMore: () => void;
}

export function Board({ columns, needy, onMore }: Props) {
  const [dragged, setDragged] = useState<Card>();
  const [over, setOver] = useState<Lane>();
  const [current, setCurrent] = useState<string>();
  const board = useRef<HTMLDivElement>(null);
  const cards = columns.flatMap(({ items }) => items);
  const stop = cards.find(({ id }) => id === current) ?? cards[0];

  const focus = (id: string | undefined) =>
    board.current?.querySelector<HTMLElement>(`[data-id="${CSS.escape(id ?? "")}"]`)?.focus();
  // A card that changes column is a new element, and the keyboard should go with it.
  useLayoutEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) focus(current);
  });

  function onKey(event: KeyboardEvent, card: Card): void {
    const step = STEPS[event.key];
    if (event.key === " ") {
      post({ type: "actions", ...about(card) });
    } else if (step) {
      const filled = columns.filter(({ items }) => items.length);
      const at = filled.findIndex(({ lane }) => lane === card.lane);
      const row = (filled[at]?.items.indexOf(card) ?? 0) + step[1];
      const items = filled[at + step[0]]?.items ?? [];
      focus(items[Math.min(row, items.length - 1)]?.id);
    } else {
      return;
    }
    event.preventDefault();
  }

  function endDrag(): void {
    setDragged(undefined);
    setOver(undefined);
  }

  return (
    <div class="board" ref={board}>
      {columns.map(({ lane, items, total }) => {
        const { title, icon, color } = LANES[lane];
        const takes = dragged !== undefined && MOVES[dragged.lane].includes(lane);
        return (
          <section
            key={lane}
            aria-label={title}
            class={`column ${takes ? "takes" : ""} ${takes && over === lane ? "over" : ""}`}
            onDragOver={(event) => {
              if (takes) event.preventDefault();
              setOver(lane);
            }}
            onDrop={(event) => {
              event.preventDefault();
              if (takes) post({ type: "move", ...about(dragged), to: lane });
              endDrag();
            }}
          >
            <h2>
              <Icon name={icon} color={color} />
              <span class="clipped">{takes ? DROPS[lane] : title}</span>
              {!takes && <span class="total">{number(total)}</span>}
            </h2>
            <div class="cards">
              {items.map((card) => (
                <button
                  type="button"
                  key={card.id}
                  class={`card ${lane} ${card.id === dragged?.id ? "dragged" : ""}`}
                  data-id={card.id}
                  data-vscode-context={JSON.stringify({
                    ...about(card),
                    preventDefaultContextMenuItems: true,
                  })}
                  tabIndex={card === stop ? 0 : -1}
                  draggable
                  onFocus={() => setCurrent(card.id)}
                  onClick={() => post({ type: "open", ...about(card) })}
                  onKeyDown={(event) => onKey(event, card)}
                  onDragStart={() => setDragged(card)}
                  onDragEnd={endDrag}
                >
                  <Face card={card} needy={needy.includes(card.id)} />
                </button>
              ))}
              {total > items.length && (
                <button type="button" class="link more" onClick={onMore}>
                  {number(total - items.length)} more
                </button>
              )}
            </div>
          </section>
        );
      })}
    </div>
  );
}

function about({ id, title, lane }: Card) {
  return { element: id, title, lane };
}

function Face({ card, needy }: { card: Card; needy: boolean }) {
  const { id, title, note, priority, type, tags, lane } = card;
  return (
    <>
      <span class="title" title={title}>
        {title}
      </span>
      {note && (
        <span class="note" title={note}>
          {note}
        </span>
      )}
      <span class="facts">
        {needy && <span class="chip needy">Needs you</span>}
        {priority < 3 && lane !== "closed" && <span class={`chip p${priority}`}>P{priority}</span>}
        {[...(type === "bug" ? [type] : []), ...tags].slice(0, 2).map((tag) => (
          <span key={tag} class="chip clipped">
            {tag}
          </span>
        ))}
        <span class="id">{id}</span>
      </span>
    </>
  );
}

import { graphlib, layout } from "@dagrejs/dagre";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Graph } from "../../src/protocol";
import { count, dotted, LANES, number } from "../../src/wording";
import { Empty, Icon, IconButton } from "../parts";
import { post } from "./post";

const NODE = { width: 168, height: 50 };
const MARGIN = 24;
const ARROW = { markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 8 };
const LEGIBLE_ZOOM = 0.75;

interface Point {
  x: number;
  y: number;
}

function laidOut({ nodes, edges, criticalPath }: Graph) {
  const graph = new graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 16, ranksep: 48, marginx: MARGIN, marginy: MARGIN });
  const critical = ([first, then]: [string, string]) =>
    criticalPath.includes(first) && criticalPath[criticalPath.indexOf(first) + 1] === then;
  for (const { id } of nodes) graph.setNode(id, { ...NODE });
  // Weight keeps the critical path short and straight.
  for (const edge of edges) graph.setEdge(...edge, { weight: critical(edge) ? 10 : 1 });
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  const links = edges.map((edge) => {
    const [from, to] = edge.map((id): Point => graph.node(id)) as [Point, Point];
    const between: Point[] = graph.edge(...edge).points.slice(2, -2);
    const start = { x: from.x + NODE.width / 2, y: from.y };
    const end = { x: to.x - NODE.width / 2 - 2, y: to.y };
    return { key: edge.join(), critical: critical(edge), d: curve(start, between, end) };
  });
  links.sort((a, b) => Number(a.critical) - Number(b.critical));
  return { width, height, links, at: (id: string): Point => graph.node(id) };
}

/** Runs level past each column of tasks, and bends only in the gaps between them. */
function curve(start: Point, between: Point[], end: Point): string {
  const level = between
    .filter((_, at) => at % 2 === 0)
    .flatMap(({ x, y }) => [x - NODE.width / 2, x + NODE.width / 2].map((x) => ({ x, y })));
  const points = [start, ...level, end];
  const bends = points.slice(1).map(({ x, y }, at) => {
    const from = points[at] as Point;
    const middle = (from.x + x) / 2;
    return `C${middle},${from.y} ${middle},${y} ${x},${y}`;
  });
  return `M${start.x},${start.y}${bends.join("")}`;
}

export function Dependencies({ graph }: { graph: Graph }) {
  const { nodes, edges, total, criticalPath, criticalLength } = graph;
  const shape = JSON.stringify([nodes.map(({ id }) => id), edges, criticalPath]);
  const { width, height, links, at } = useMemo(() => laidOut(graph), [shape]);
  const [zoom, setZoom] = useState(1);
  const view = useRef<HTMLDivElement>(null);
  const fit = () => {
    const { clientWidth = 1, clientHeight = 1 } = view.current ?? {};
    return Math.min(1, (clientWidth - 2) / width, (clientHeight - 2) / height);
  };
  useEffect(() => {
    if (!nodes.length) return;
    const first = Math.max(fit(), LEGIBLE_ZOOM);
    setZoom(first);
    const y = criticalPath[0] ? at(criticalPath[0]).y * first : 0;
    view.current?.scrollTo(0, y - view.current.clientHeight / 2);
  }, [nodes.length > 0]);

  if (!nodes.length) {
    return (
      <Empty icon="type-hierarchy-sub" title="No task waits for another">
        <p>Tasks that depend on each other are drawn here, with the longest chain marked.</p>
      </Empty>
    );
  }
  const cut = total > nodes.length && `showing ${nodes.length} of ${number(total)} near its start`;
  return (
    <>
      <div class="legend buttons">
        {criticalLength > 0 && <span class="swatch" />}
        <span class="muted spacer">
          {criticalLength
            ? dotted(`Critical path: ${count(criticalLength, "task")}`, cut)
            : "No unfinished task waits for another"}
        </span>
        <IconButton icon="zoom-out" title="Zoom out" onClick={() => setZoom(zoom / 1.25)} />
        <IconButton icon="zoom-in" title="Zoom in" onClick={() => setZoom(zoom * 1.25)} />
        <IconButton icon="screen-full" title="Fit" onClick={() => setZoom(fit())} />
      </div>
      <div
        class="graph"
        ref={view}
        onPointerMove={({ buttons, movementX, movementY, currentTarget }) => {
          if (buttons === 1) currentTarget.scrollBy(-movementX, -movementY);
        }}
      >
        <div class="canvas" style={{ width: `${width}px`, height: `${height}px`, zoom }}>
          <svg width={width} height={height} aria-hidden="true">
            <marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" orient="auto" {...ARROW}>
              <path d="M0,0 L8,4 L0,8 z" fill="context-stroke" />
            </marker>
            {links.map(({ key, critical, d }) => (
              <path key={key} d={d} class={critical ? "edge critical" : "edge"} />
            ))}
          </svg>
          {[...nodes]
            .sort((a, b) => at(a.id).x - at(b.id).x || at(a.id).y - at(b.id).y)
            .map(({ id, title, lane }) => {
              const critical = criticalPath.includes(id);
              const label = dotted(title, LANES[lane].title, critical && "on the critical path");
              return (
                <button
                  type="button"
                  key={id}
                  class={`node ${lane} ${critical ? "critical" : ""}`}
                  title={label}
                  aria-label={label}
                  style={{
                    left: `${at(id).x - NODE.width / 2}px`,
                    top: `${at(id).y - NODE.height / 2}px`,
                    width: `${NODE.width}px`,
                    height: `${NODE.height}px`,
                  }}
                  onClick={() => post({ type: "open", element: id, title, lane })}
                >
                  <Icon name={LANES[lane].icon} color={LANES[lane].color} />
                  <span class="title">{title}</span>
                </button>
              );
            })}
        </div>
      </div>
    </>
  );
}

import type { Measure, Metrics } from "../../src/protocol";
import { dollars, duration, number, spent } from "../../src/wording";
import { Empty } from "../parts";
import { post } from "./post";

const LABELS_ALONG = 7;

export function Figures({ days, tasks, agents }: Record<"days" | "tasks" | "agents", Metrics>) {
  const { sessions, landed, firstPassRate, spend, seconds } = days.total;
  if (!sessions && !landed) {
    return (
      <Empty icon="graph" title="No agent has worked in this period">
        <p>What lands each day, and what it costs, is plotted here.</p>
      </Empty>
    );
  }
  const tiles = {
    Landed: number(landed),
    "Landed first time": firstPassRate === null ? "–" : `${Math.round(firstPassRate * 100)}%`,
    Spent: spent(spend) || dollars(0),
    "Per landed task": landed && spend.usd ? dollars(spend.usd / landed) : "–",
    "Agent time": duration(seconds),
  };
  return (
    <div class="figures">
      <dl>
        {Object.entries(tiles).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <Plot title="Tasks landed" rows={days.rows} of={(row) => row.landed} say={number} least={1} />
      <Plot title="Cost" rows={days.rows} of={(row) => row.spend.usd} say={dollars} least={0.01} />
      <Table title="Agents" rows={agents.rows} />
      <Table title="Costliest tasks" rows={tasks.rows} linked />
    </div>
  );
}

/** The smallest of 1, 2, 5, 10, 20 and so on, from `least`, that four of reach `most`. */
function stepFor(most: number, least: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(most / 4, least)));
  return [1, 2, 5, 10].map((each) => each * power).find((step) => step * 4 >= most) ?? power;
}

function day(key: string): string {
  return new Date(`${key}T12:00`).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

interface PlotProps {
  title: string;
  rows: Measure[];
  of: (row: Measure) => number;
  say: (value: number) => string;
  least: number;
}

function Plot({ title, rows, of, say, least }: PlotProps) {
  const most = Math.max(least, ...rows.map(of));
  const step = stepFor(most, least);
  const steps = Math.ceil(most / step);
  const percent = (value: number) => `${(100 * value) / (step * steps)}%`;
  const every = Math.ceil(rows.length / LABELS_ALONG);
  return (
    <figure>
      <figcaption>{title}, by day</figcaption>
      <div class="plot">
        {Array.from({ length: steps + 1 }, (_, at) => at * step).map((value) => (
          <div key={value} class="gridline" style={{ bottom: percent(value) }} aria-hidden="true">
            <span>{say(value)}</span>
          </div>
        ))}
        {rows.map((row, at) => {
          const label = `${day(row.key)}: ${say(of(row))}`;
          return (
            <div key={row.key} class="slot" role="img" aria-label={label} title={label}>
              <div class="bar" style={{ height: percent(of(row)) }} />
              {(rows.length - 1 - at) % every === 0 && <span>{day(row.key)}</span>}
            </div>
          );
        })}
      </div>
    </figure>
  );
}

function Table({ title, rows, linked }: { title: string; rows: Measure[]; linked?: boolean }) {
  return (
    <table>
      <thead>
        <tr>
          <th>{title}</th>
          <th>{linked ? "Sessions" : "Landed"}</th>
          <th>Time</th>
          <th>Cost</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ key, label, sessions, landed, seconds, spend }) => (
          <tr key={key}>
            <td class="clipped">
              {linked ? (
                <button
                  type="button"
                  class="link clipped"
                  onClick={() => post({ type: "open", element: key, title: label })}
                >
                  {label}
                </button>
              ) : (
                label
              )}
            </td>
            <td>{number(linked ? sessions : landed)}</td>
            <td>{duration(seconds)}</td>
            <td>{spent(spend) || "–"}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

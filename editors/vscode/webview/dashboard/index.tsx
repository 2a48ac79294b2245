import "../base.css";
import "./dashboard.css";
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Query, Sight, ToDashboard } from "../../src/panels/messages";
import { host, remember, useMessages } from "../host";
import { Empty, Icon } from "../parts";
import { Board } from "./board";
import { Dependencies } from "./graph";
import { Figures } from "./metrics";
import { post } from "./post";

const PAGE = 25;
const TABS: [Query["tab"], title: string][] = [
  ["board", "Board"],
  ["graph", "Dependencies"],
  ["metrics", "Throughput and cost"],
];
const RANGES = {
  "7d": "Last 7 days",
  "14d": "Last 14 days",
  "30d": "Last 30 days",
  "13w": "Last 13 weeks",
};
const FIRST: Query = { tab: "board", plan: "", text: "", limit: PAGE, range: "14d" };

function Dashboard() {
  const [query, setQuery] = useState<Query>({ ...FIRST, ...(host.getState() as object) });
  const [shown, setShown] = useState<ToDashboard>();
  useMessages<ToDashboard>(setShown);
  useEffect(() => {
    remember({ tab: query.tab, range: query.range });
    post({ type: "query", query });
  }, [query]);
  const change = (part: Partial<Query>) => setQuery({ ...query, limit: PAGE, ...part });
  const { tab, plan, text, range } = query;
  const sight = shown?.sight;

  return (
    <>
      <header class="buttons">
        <nav>
          {TABS.map(([name, title]) => (
            <button
              type="button"
              key={name}
              aria-current={name === tab}
              onClick={() => change({ tab: name })}
            >
              {title}
            </button>
          ))}
        </nav>
        <span class="spacer" />
        {tab === "board" && (
          <input
            type="text"
            aria-label="Filter"
            placeholder="Filter by title, tag or id"
            value={text}
            onInput={(event) => change({ text: event.currentTarget.value })}
          />
        )}
        {tab === "metrics" ? (
          <select
            aria-label="Period"
            value={range}
            onChange={(event) => change({ range: event.currentTarget.value })}
          >
            {Object.entries(RANGES).map(([value, title]) => (
              <option key={value} value={value}>
                {title}
              </option>
            ))}
          </select>
        ) : (
          <select
            aria-label="Plan"
            value={plan}
            onChange={(event) => change({ plan: event.currentTarget.value })}
          >
            <option value="">All tasks</option>
            {shown?.plans.map(({ id, title }) => (
              <option key={id} value={id}>
                {title}
              </option>
            ))}
          </select>
        )}
        <button type="button" class="primary" onClick={() => post({ type: "newTask" })}>
          <Icon name="add" /> New task
        </button>
      </header>
      {sight && (sight.tab === tab || sight.tab === "nothing") && (
        <Content
          sight={sight}
          query={query}
          onMore={() => change({ limit: query.limit + 2 * PAGE })}
        />
      )}
    </>
  );
}

function Content({ sight, query, onMore }: { sight: Sight; query: Query; onMore: () => void }) {
  if (sight.tab === "nothing") return <Empty icon="plug" title={sight.why} />;
  if (sight.tab === "graph") return <Dependencies key={sight.plan} graph={sight.graph} />;
  if (sight.tab === "metrics") return <Figures {...sight} />;
  if (sight.columns.some(({ total }) => total)) return <Board {...sight} onMore={onMore} />;
  if (query.text || query.plan) return <Empty icon="search" title="No task matches" />;
  return (
    <Empty icon="project" title="No tasks yet">
      <p>Give the director a goal, and it drafts the tasks for you to edit.</p>
      <button type="button" class="primary" onClick={() => post({ type: "draftPlan" })}>
        Plan a goal
      </button>
    </Empty>
  );
}

render(<Dashboard />, document.getElementById("root") as HTMLElement);

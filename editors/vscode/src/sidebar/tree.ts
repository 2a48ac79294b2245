// What the sidebar's views share: rows that load their children, and paging.
import {
  type Command,
  EventEmitter,
  ThemeColor,
  ThemeIcon,
  type TreeDataProvider,
  TreeItem,
  TreeItemCollapsibleState,
  type TreeView,
  window,
} from "vscode";
import { coalesce } from "../coalesce";
import { tooltip } from "../messages";
import { commandId, type Subject } from "../subject";
import { setContext, type Team } from "../team";
import { number, oneLine } from "../wording";

const PAGE = 50;
const REMIND_MS = 500;

export interface Row extends Subject {
  /** Lasts across refreshes, so that a row stays open and selected. */
  key: string;
  label: string;
  description?: string;
  /** A heading, then paragraphs. */
  tooltip?: Parameters<typeof tooltip>;
  icon?: string;
  color?: string;
  /** Words that the menus in package.json test for. */
  is?: string;
  /** The command that a click runs, which is given the row. */
  click?: string | Command;
  children?: () => Promise<Row[]> | Row[];
  open?: boolean;
  more?: Partial<TreeItem>;
}

/** By the key of their parent; the top rows are under "". */
type Lists = Map<string, Row[]>;

export abstract class Tree implements TreeDataProvider<Row> {
  readonly view: TreeView<Row>;
  private lists: Lists = new Map();
  private readonly unfolded = new Map<string, boolean>();
  private readonly limits = new Map<string, number>();
  private reminder: NodeJS.Timeout | undefined;
  private readonly changed = new EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  readonly refresh = coalesce(() => this.reload());

  constructor(
    private readonly name: string,
    protected readonly team: Team,
  ) {
    this.view = window.createTreeView(`stoneforge.${name}`, { treeDataProvider: this });
    this.view.onDidExpandElement(({ element }) => this.unfolded.set(element.key, true));
    this.view.onDidCollapseElement(({ element }) => this.unfolded.set(element.key, false));
    this.view.onDidChangeVisibility(({ visible }) => visible && this.refresh());
    team.onChange(this.refresh);
    team.onSwitch(() => this.limits.clear());
  }

  protected abstract rows(): Promise<Row[]> | Row[];

  async getChildren(parent?: Row): Promise<Row[]> {
    // Only `reload` reads the top: VS Code loses the open rows if they change while it waits.
    if (!parent) {
      clearTimeout(this.reminder);
      return this.lists.get("") ?? [];
    }
    const { key } = parent;
    const latest = [...this.lists.values()].flat().find((row) => row.key === key);
    const rows = this.lists.get(key) ?? (await this.load(latest ?? parent));
    if (!this.lists.has(key)) this.lists.set(key, rows);
    return rows;
  }

  /** VS Code hears of a change only once it is loaded, so that a busy team causes no flicker. */
  private async reload(): Promise<void> {
    const lists: Lists = new Map();
    if (this.view.visible && this.team.ready) {
      const top = await this.load();
      const open = top.filter((row) => row.children && (this.unfolded.get(row.key) ?? row.open));
      const below = await Promise.all(open.map((row) => this.load(row)));
      lists.set("", top);
      for (const [at, { key }] of open.entries()) lists.set(key, below[at] ?? []);
    }
    // Or "Nothing needs you" would show while the answer is still on its way.
    setContext(`${this.name}Empty`, lists.get("")?.length === 0);
    const same = JSON.stringify([...lists]) === JSON.stringify([...this.lists]);
    this.lists = lists;
    if (!same) this.announce();
  }

  /** Repeats until VS Code asks for the rows, as it drops a change that crosses its first reading. */
  private announce(): void {
    clearTimeout(this.reminder);
    if (this.view.visible) this.reminder = setTimeout(() => this.announce(), REMIND_MS);
    this.changed.fire();
  }

  private async load(parent?: Row): Promise<Row[]> {
    if (!this.team.ready) return [];
    try {
      return (await (parent ? parent.children?.() : this.rows())) ?? [];
    } catch (error) {
      const label = error instanceof Error ? error.message : String(error);
      return [{ key: `${parent?.key}/error`, label, tooltip: [label], icon: "warning" }];
    }
  }

  getTreeItem(row: Row): TreeItem {
    const { Collapsed, Expanded, None } = TreeItemCollapsibleState;
    const folding = row.children ? (row.open ? Expanded : Collapsed) : None;
    const item = new TreeItem(oneLine(row.label), folding);
    item.id = row.key;
    item.description = oneLine(row.description ?? "");
    item.tooltip = row.tooltip && tooltip(...row.tooltip);
    item.contextValue = row.is;
    if (row.icon) {
      item.iconPath = new ThemeIcon(row.icon, row.color ? new ThemeColor(row.color) : undefined);
    }
    item.command =
      typeof row.click === "string"
        ? { title: "Open", command: commandId(row.click), arguments: [row] }
        : row.click;
    return Object.assign(item, row.more);
  }

  dispose(): void {
    clearTimeout(this.reminder);
    this.view.dispose();
  }

  protected limit(list: string): number {
    return this.limits.get(list) ?? PAGE;
  }

  /** The rows, and after them one that shows more if the list is longer. */
  protected paged(list: string, rows: Row[], total: number): Row[] {
    if (rows.length >= total) return rows;
    const extend = () => {
      this.limits.set(list, rows.length + 2 * PAGE);
      this.refresh();
    };
    const more: Row = {
      key: `${list}/more/${rows.length}`,
      label: "Show more",
      description: `${number(rows.length)} of ${number(total)}`,
      icon: "ellipsis",
      click: { title: "Show more", command: commandId("showMore"), arguments: [extend] },
    };
    return [...rows, more];
  }
}

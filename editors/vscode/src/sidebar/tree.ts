// What the sidebar's views share: rows that load their children, and paging.
import {
  type Command,
  EventEmitter,
  type MarkdownString,
  ThemeColor,
  ThemeIcon,
  type TreeDataProvider,
  TreeItem,
  TreeItemCollapsibleState,
  type TreeView,
  window,
} from "vscode";
import { coalesce } from "../coalesce";
import { commandId, type Subject } from "../subject";
import type { Team } from "../team";
import { number, oneLine } from "../wording";

const PAGE = 50;

export interface Row extends Subject {
  /** Lasts across refreshes, so that a row stays open and selected. */
  key: string;
  label: string;
  description?: string;
  tooltip?: MarkdownString | string;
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

export abstract class Tree implements TreeDataProvider<Row> {
  readonly view: TreeView<Row>;
  private readonly limits = new Map<string, number>();
  private readonly changed = new EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  readonly refresh = coalesce(async () => this.changed.fire());

  constructor(
    name: string,
    protected readonly team: Team,
  ) {
    this.view = window.createTreeView(`stoneforge.${name}`, { treeDataProvider: this });
    team.onChange(this.refresh);
    team.onSwitch(() => this.limits.clear());
  }

  protected abstract rows(): Promise<Row[]> | Row[];

  async getChildren(parent?: Row): Promise<Row[]> {
    if (!this.team.ready) return [];
    try {
      return (await (parent ? parent.children?.() : this.rows())) ?? [];
    } catch (error) {
      const label = error instanceof Error ? error.message : String(error);
      return [{ key: `${parent?.key}/error`, label, tooltip: label, icon: "warning" }];
    }
  }

  getTreeItem(row: Row): TreeItem {
    const { Collapsed, Expanded, None } = TreeItemCollapsibleState;
    const folding = row.children ? (row.open ? Expanded : Collapsed) : None;
    const item = new TreeItem(oneLine(row.label), folding);
    item.id = row.key;
    item.description = oneLine(row.description ?? "");
    item.tooltip = row.tooltip;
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
      this.changed.fire();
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

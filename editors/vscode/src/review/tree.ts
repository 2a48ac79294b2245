// The Review view: how the change stands, its files, and the comments on it.
import { posix } from "node:path";
import { ThemeIcon, TreeItemCheckboxState } from "vscode";
import type { ChangedFile, Comment, Review } from "../protocol";
import { type Row, Tree } from "../sidebar/tree";
import { commandId } from "../subject";
import type { Team } from "../team";
import { count, dotted, duration, sentence } from "../wording";
import type { Reviewing } from "./reviewing";
import { uriOf } from "./sides";

export class ReviewTree extends Tree {
  private readonly viewed = new Set<string>();

  constructor(
    team: Team,
    private readonly reviewing: Reviewing,
  ) {
    super("review", team);
    reviewing.onChange(this.refresh);
    this.view.onDidChangeCheckboxState(({ items }) => {
      for (const [{ key }, state] of items) {
        state === TreeItemCheckboxState.Checked ? this.viewed.add(key) : this.viewed.delete(key);
      }
    });
  }

  protected rows(): Row[] {
    const { review } = this.reviewing;
    if (!review) return [];
    const { files, comments } = review;
    const fileRows = () => {
      const rows = files.slice(0, this.limit("files")).map((file) => this.fileRow(review, file));
      return this.paged("files", rows, files.length);
    };
    const group = (key: string, label: string, children: () => Row[]): Row => ({
      key,
      label,
      children,
      open: true,
    });
    const commentRows = () => comments.map((each) => commentRow(review, each));
    return [
      {
        key: "task",
        label: review.title,
        tooltip: [review.title, review.message],
        icon: "git-pull-request",
        color: "charts.purple",
        click: "open",
        element: review.id,
      },
      this.standingRow(review),
      ...testRows(review),
      ...(this.reviewing.standing === "queued" ? verdictRows(review) : []),
      group("files", count(files.length, "changed file"), fileRows),
      ...(comments.length ? [group("said", count(comments.length, "comment"), commentRows)] : []),
    ];
  }

  private standingRow({ id, title, round, reason, target, head }: Review): Row {
    const row = { key: "standing", element: id };
    if (this.reviewing.standing === "overtaken") {
      const label = "A newer round is ready: open it";
      return {
        ...row,
        label,
        icon: "refresh",
        color: "notificationsWarningIcon.foreground",
        click: "review",
      };
    }
    return {
      ...row,
      label: this.reviewing.sinceLast ? `Round ${round}, since your last review` : `Round ${round}`,
      description: reason,
      tooltip: [title, dotted(id, `${head.slice(0, 10)} for ${target}`), sentence(reason)],
      icon: "git-commit",
      click: "watch",
    };
  }

  private fileRow(review: Review, file: ChangedFile): Row {
    const key = `${review.head}/${file.path}`;
    const { dir, base } = posix.parse(file.path);
    const size = file.binary ? "binary" : `+${file.added} −${file.removed}`;
    const guarded = review.protected.includes(file.path) && "protected";
    const { Checked, Unchecked } = TreeItemCheckboxState;
    return {
      key,
      label: base,
      description: dotted(guarded, dir, size),
      tooltip: [file.path, file.oldPath && `Renamed from ${file.oldPath}`],
      click: { title: "Open", command: commandId("openChange"), arguments: [file] },
      more: {
        resourceUri: uriOf(review, file, "head"),
        iconPath: ThemeIcon.File,
        checkboxState: { state: this.viewed.has(key) ? Checked : Unchecked, tooltip: "Viewed" },
      },
    };
  }
}

function verdictRows({ target, comments }: Review): Row[] {
  const unsent = comments.filter(({ sent }) => !sent).length;
  return [
    {
      key: "approve",
      label: "Approve…",
      description: `and land on ${target}`,
      icon: "check",
      color: "charts.green",
      // A row is easily clicked by mistake, so this one asks first.
      click: { title: "Approve", command: commandId("approve"), arguments: [{ askFirst: true }] },
    },
    {
      key: "return",
      label: "Request changes…",
      description: unsent ? `sends ${count(unsent, "comment")}` : "",
      icon: "request-changes",
      color: "charts.red",
      click: "requestChanges",
    },
  ];
}

function testRows({ tests }: Review): Row[] {
  if (!tests) return [{ key: "tests", label: "Not tested", icon: "beaker" }];
  const [label, icon, color] = tests.flaky
    ? ["Tests failed, then passed", "warning", "notificationsWarningIcon.foreground"]
    : tests.passed
      ? ["Tests passed", "pass", "charts.green"]
      : ["Tests failed", "error", "charts.red"];
  const description = duration(tests.durationMs / 1000);
  return [{ key: "tests", label, description, icon, color, click: "showTestOutput" }];
}

function commentRow(review: Review, { id, text, path, line, sent, round, author }: Comment): Row {
  const file = review.files.find((each) => each.path === path);
  const place = path && `${posix.basename(path)}${line ? `:${line}` : ""}`;
  return {
    key: id,
    label: text,
    description: dotted(place, sent ? `round ${round}` : "pending"),
    tooltip: [dotted(author, place), text],
    icon: sent ? "comment" : "comment-draft",
    click: file && { title: "Open", command: commandId("openChange"), arguments: [file, line] },
  };
}

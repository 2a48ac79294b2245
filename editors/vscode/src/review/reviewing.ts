// The one change under review. It stays at the commit that the human opened, and so does approval.
import {
  type CommentReply,
  commands,
  EventEmitter,
  Range,
  type Tab,
  TabInputText,
  TabInputTextDiff,
  window,
} from "vscode";
import { coalesce } from "../coalesce";
import { ask, confirm, mention } from "../messages";
import type { ChangedFile, Review } from "../protocol";
import { setContext, type Team } from "../team";
import { count, oneLine } from "../wording";
import { sideOf, uriOf } from "./sides";
import { Threads } from "./threads";

/** `overtaken`: a newer round is in the queue. `unqueued`: still being written, or landed. */
export type Standing = "queued" | "overtaken" | "unqueued";

export class Reviewing {
  review: Review | undefined;
  standing: Standing = "unqueued";
  sinceLast = false;
  private readonly threads = new Threads();
  private readonly changed = new EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(private readonly team: Team) {
    team.onChange(coalesce(() => this.follow().catch((error) => team.server.log.warn(`${error}`))));
    team.onSwitch(() => void this.close());
  }

  async open(id: string, sinceLast = false): Promise<void> {
    const review = await this.team.call("review.show", { id, sinceLast });
    const standing = await this.standingOf(review);
    await closeDiffs();
    this.sinceLast = sinceLast;
    this.show(review, standing);
    await commands.executeCommand("stoneforge.review.focus");
    if (review.files[0]) await this.openFile(review.files[0]);
  }

  async openFile(file: ChangedFile, line?: number): Promise<void> {
    const { review } = this;
    if (!review) return;
    const sides = [uriOf(review, file, "base"), uriOf(review, file, "head")];
    const title = `${file.path.split("/").pop()} (${oneLine(review.title, 40)})`;
    const selection = line ? new Range(line - 1, 0, line - 1, 0) : undefined;
    // Beside a new file, half of a diff editor would be empty.
    if (file.status === "added")
      await commands.executeCommand("vscode.open", sides[1], { selection }, title);
    else await commands.executeCommand("vscode.diff", ...sides, title, { selection });
  }

  /** Go to the next or the previous file, round the ends. */
  async step(by: number): Promise<void> {
    const files = this.review?.files ?? [];
    const path = sideOf(window.activeTextEditor?.document.uri)?.path;
    const at = files.findIndex((file) => path === file.path || path === file.oldPath);
    const next = files.at((at + by) % files.length);
    if (next) await this.openFile(next);
  }

  async comment({ thread, text }: CommentReply): Promise<void> {
    const side = sideOf(thread.uri);
    if (!side || !this.threads.takes(thread.uri)) {
      throw new Error("This is no longer the latest change. Open the review again to comment.");
    }
    const { range } = thread;
    const line = range && range.start.line + 1;
    const endLine = range && !range.isSingleLine ? range.end.line + 1 : undefined;
    await this.team.act("review.comment", { id: side.task, text, path: side.path, line, endLine });
    if (!thread.comments.length) thread.dispose();
    await this.follow();
  }

  async uncomment(comment: string): Promise<void> {
    await this.team.act("review.uncomment", { comment });
    await this.follow();
  }

  async approve(askFirst: boolean): Promise<void> {
    const { id, head, title, target } = this.required();
    const unsent = this.unsent();
    const detail = unsent
      ? `The agent will not see your ${count(unsent, "comment")}.`
      : `It lands on ${target}.`;
    if ((unsent || askFirst) && !(await confirm(`Approve “${title}”?`, detail, "Approve"))) return;
    const said = `Approved. “${title}” lands on ${target} once it passes there.`;
    await this.team.act("task.approve", { id, commit: head }, said);
    await this.close();
  }

  async requestChanges(): Promise<void> {
    const { id, title } = this.required();
    const unsent = this.unsent();
    const prompt = unsent
      ? `Sends your ${count(unsent, "comment")}. Add a note on the whole change, or leave this empty`
      : "What has to change";
    const message = await ask(`Request Changes: ${title}`, { prompt, optional: unsent > 0 });
    if (message === undefined) return;
    const said = `Sent “${title}” back to its author.`;
    await this.team.act("review.request-changes", { id, message: message || undefined }, said);
    await this.close();
  }

  async close(): Promise<void> {
    if (!this.review) return;
    // The Review view goes, and VS Code would put the Explorer in its place.
    await commands.executeCommand("stoneforge.needsYou.focus", { preserveFocus: true });
    this.show(undefined, "unqueued");
    await closeDiffs();
  }

  dispose(): void {
    this.threads.dispose();
  }

  private required(): Review {
    if (!this.review) throw new Error("No change is open for review.");
    return this.review;
  }

  private unsent(): number {
    return this.required().comments.filter(({ sent }) => !sent).length;
  }

  private async standingOf({ id, head }: Review): Promise<Standing> {
    const entry = (await this.team.call("queue", {})).items.find((each) => each.id === id);
    return !entry ? "unqueued" : entry.head === head ? "queued" : "overtaken";
  }

  /** `review.show` counts as having seen the latest commit, so a newer one is never asked for. */
  private async follow(): Promise<void> {
    const { review, sinceLast } = this;
    if (!review || !this.team.ready) return;
    const { id, head } = review;
    const standing = await this.standingOf(review);
    const left = standing === "unqueued" && this.standing !== "unqueued";
    const fresh =
      standing === "queued" ? await this.team.call("review.show", { id, sinceLast }) : review;
    if (this.review?.head !== head || this.sinceLast !== sinceLast) return;
    if (left) {
      const { merged } = await this.team.call("task.merge-status", { id });
      mention(`“${review.title}” has ${merged ? "landed" : "left the merge queue"}.`);
      // Its diff stays, in case the human is reading it.
      return this.show({ ...review, reason: merged ? "landed" : "left the queue" }, standing);
    }
    if (fresh.head === head) this.show(fresh, standing);
  }

  private show(review: Review | undefined, standing: Standing): void {
    this.review = review;
    this.standing = standing;
    this.threads.show(review, standing === "queued");
    setContext("review", review && standing);
    setContext("rounds", review?.hasEarlierRound && (this.sinceLast ? "latest" : "all"));
    this.changed.fire();
  }
}

function isDiff({ input }: Tab): boolean {
  if (input instanceof TabInputText) return sideOf(input.uri) !== undefined;
  return input instanceof TabInputTextDiff && sideOf(input.modified) !== undefined;
}

/** Also for those that a reloaded window brings back, which no review stands behind. */
export async function closeDiffs(): Promise<void> {
  const diffs = window.tabGroups.all.flatMap(({ tabs }) => tabs).filter(isDiff);
  if (diffs.length) await window.tabGroups.close(diffs);
}

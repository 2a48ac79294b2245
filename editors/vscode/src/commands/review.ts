import { stripVTControlCharacters } from "node:util";
import type { CommentReply } from "vscode";
import { option, pick } from "../messages";
import type { ChangedFile } from "../protocol";
import type { ShownComment } from "../review/threads";
import { elementOf, type Subject } from "../subject";
import type { Commands, Parts } from "./parts";

export function reviewCommands({ team, reviewing, readers }: Parts): Commands {
  async function pickQueued(): Promise<string | undefined> {
    const { items } = await team.call("queue", {});
    if (!items.length) throw new Error("Nothing waits to land.");
    const options = items.map(({ id, title, reason }) =>
      option(id, "git-pull-request", title, reason),
    );
    return items.length > 1 ? pick("Review a Change", options) : items[0]?.id;
  }

  const reopen = (sinceLast: boolean) => () =>
    reviewing.review && reviewing.open(reviewing.review.id, sinceLast);

  return {
    async review(subject?: Subject) {
      const id = elementOf(subject, "tasks") ?? (await pickQueued());
      if (id) await reviewing.open(id);
    },
    openChange: (file: ChangedFile, line?: number) => reviewing.openFile(file, line),
    nextFile: () => reviewing.step(1),
    previousFile: () => reviewing.step(-1),
    sinceLastReview: reopen(true),
    wholeChange: reopen(false),
    comment: (reply: CommentReply) => reviewing.comment(reply),
    deleteComment: ({ id }: ShownComment) => reviewing.uncomment(id),
    approve: (how?: { askFirst?: boolean }) => reviewing.approve(how?.askFirst === true),
    requestChanges: () => reviewing.requestChanges(),
    closeReview: () => reviewing.close(),
    retryQueue: () => team.act("queue.retry", {}, "Trying again."),

    async showTestOutput() {
      const { review } = reviewing;
      if (!review?.tests) return;
      const output = stripVTControlCharacters(review.tests.output) || "The tests printed nothing.";
      await readers.show(`Tests of ${review.id}.log`, review.id, output);
    },
  };
}

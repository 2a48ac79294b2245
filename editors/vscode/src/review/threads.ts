// A review's comments, shown in the diff through the Comments API.
import {
  CommentMode,
  type CommentThread,
  CommentThreadCollapsibleState,
  comments,
  Range,
  type Uri,
  type Comment as VsComment,
} from "vscode";
import type { Comment, Review } from "../protocol";
import { sideOf, uriOf } from "./sides";

export interface ShownComment extends VsComment {
  id: string;
}

export class Threads {
  private readonly controller = comments.createCommentController("stoneforge", "Stoneforge");
  private readonly shown = new Map<string, { thread: CommentThread; signature: string }>();
  /** The review that takes comments now. */
  private open: Review | undefined;

  constructor() {
    this.controller.options = {
      prompt: "Add a comment",
      placeHolder: "What is wrong, and what would be right",
    };
    this.offerRanges();
  }

  takes(uri: Uri): boolean {
    const side = sideOf(uri);
    return side?.side === "head" && side.task === this.open?.id && side.commit === this.open.head;
  }

  /** Threads that have not changed are left alone, since one may hold a half-typed reply. */
  show(review: Review | undefined, takesComments: boolean): void {
    const before = this.open?.head;
    this.open = takesComments ? review : undefined;
    if (before !== this.open?.head) this.offerRanges();
    const wanted = review ? places(review) : new Map<string, Place>();
    for (const [key, { thread }] of this.shown) {
      if (wanted.has(key)) continue;
      thread.dispose();
      this.shown.delete(key);
    }
    for (const [key, { uri, range, said }] of wanted) {
      const signature = JSON.stringify([said, takesComments]);
      const earlier = this.shown.get(key);
      if (earlier?.signature === signature) continue;
      // A new thread starts with its comments, as VS Code misses a change made while it draws one.
      const listed = said.map(shown);
      const thread = earlier?.thread ?? this.controller.createCommentThread(uri, range, listed);
      thread.comments = listed;
      thread.canReply = takesComments;
      thread.label = said.some(({ sent }) => !sent) ? "Sent when you request changes" : "Sent";
      thread.collapsibleState = CommentThreadCollapsibleState.Expanded;
      this.shown.set(key, { thread, signature });
    }
  }

  dispose(): void {
    this.controller.dispose();
  }

  /** Setting the provider is what makes VS Code ask again. */
  private offerRanges(): void {
    this.controller.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) =>
        this.takes(uri) ? [new Range(0, 0, lineCount - 1, 0)] : [],
    };
  }
}

interface Place {
  uri: Uri;
  range: Range;
  said: Comment[];
}

/** A comment on an earlier round goes on the left, when that is the side it was written on. */
function places(review: Review): Map<string, Place> {
  const found = new Map<string, Place>();
  for (const comment of review.comments) {
    const file = review.files.find(({ path }) => path === comment.path);
    const side = (["head", "base"] as const).find((each) => review[each] === comment.commit);
    if (!file || !side) continue;
    const first = (comment.line ?? 1) - 1;
    const range = new Range(first, 0, comment.endLine ? comment.endLine - 1 : first, 0);
    const uri = uriOf(review, file, side);
    const key = `${uri}:${range.end.line}`;
    found.set(key, { uri, range, said: [...(found.get(key)?.said ?? []), comment] });
  }
  return found;
}

function shown({ id, text, author, sent, round }: Comment): ShownComment {
  return {
    id,
    body: text,
    mode: CommentMode.Preview,
    author: { name: author === "operator" ? "You" : author },
    label: sent ? `Round ${round}` : "Pending",
    contextValue: sent ? "sent" : "pending",
  };
}

import type { InboxItem } from "../protocol";
import type { Team } from "../team";
import { dotted, moment } from "../wording";
import { type Row, Tree } from "./tree";

export class InboxTree extends Tree {
  constructor(team: Team) {
    super("inbox", team);
    team.onChange(() => {
      const unread = team.summary?.unread;
      // In the title, since a description is hidden while the view is folded.
      this.view.title = unread ? `Inbox (${unread})` : "Inbox";
    });
  }

  protected async rows(): Promise<Row[]> {
    const limit = this.limit("inbox");
    const [unread, read, nameOf] = await Promise.all([
      this.team.call("inbox.list", { status: "unread", limit }),
      this.team.call("inbox.list", { status: "read", limit }),
      this.team.naming(),
    ]);
    const items = [...unread.items, ...read.items].slice(0, limit);
    const rows = items.map((item) => row({ ...item, sender: nameOf(item.sender) }));
    return this.paged("inbox", rows, unread.total + read.total);
  }
}

function row({ messageId, sender, content, status, createdAt }: InboxItem): Row {
  const unread = status === "unread";
  return {
    key: messageId,
    label: sender,
    description: content,
    tooltip: [dotted(sender, moment(new Date(createdAt))), content],
    icon: unread ? "mail" : "mail-read",
    color: unread ? "charts.blue" : "descriptionForeground",
    is: `message ${status}`,
    click: "openMessage",
    element: messageId,
    title: sender,
  };
}

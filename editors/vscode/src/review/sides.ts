// The two sides of a diff, as read-only documents that the server supplies.
import {
  type FileDecoration,
  type FileDecorationProvider,
  type TextDocumentContentProvider,
  ThemeColor,
  Uri,
} from "vscode";
import type { ChangedFile, Review } from "../protocol";
import type { Team } from "../team";

export const SCHEME = "stoneforge-review";

export interface Side {
  task: string;
  commit: string;
  path: string;
  side: "base" | "head";
  status: ChangedFile["status"];
  binary: boolean;
}

const MARKS = {
  added: ["A", "gitDecoration.addedResourceForeground"],
  modified: ["M", "gitDecoration.modifiedResourceForeground"],
  renamed: ["R", "gitDecoration.renamedResourceForeground"],
  deleted: ["D", "gitDecoration.deletedResourceForeground"],
} as const;

export function uriOf(review: Review, file: ChangedFile, side: Side["side"]): Uri {
  const path = side === "base" ? (file.oldPath ?? file.path) : file.path;
  const { status, binary } = file;
  const facts: Side = { task: review.id, commit: review[side], path, side, status, binary };
  return Uri.from({ scheme: SCHEME, path: `/${path}`, query: JSON.stringify(facts) });
}

export function sideOf(uri: Uri | undefined): Side | undefined {
  return uri?.scheme === SCHEME && uri.query ? JSON.parse(uri.query) : undefined;
}

export class Sides implements TextDocumentContentProvider, FileDecorationProvider {
  constructor(private readonly team: Team) {}

  async provideTextDocumentContent(uri: Uri): Promise<string> {
    const side = sideOf(uri);
    if (!side) return "";
    const { commit, path } = side;
    if (side.binary) return `A binary file, as of ${commit.slice(0, 10)}.\n`;
    return (await this.team.call("review.file", { commit, path })).text;
  }

  provideFileDecoration(uri: Uri): FileDecoration | undefined {
    const status = sideOf(uri)?.status;
    if (!status) return undefined;
    const [badge, color] = MARKS[status];
    return { badge, color: new ThemeColor(color), tooltip: status };
  }
}

import { commands, type Uri, window } from "vscode";
import type { Item, Lane } from "./protocol";

/** What a command is about. Tree rows and the dashboard's cards both pass one. */
export interface Subject {
  /** The id of a task, a plan, an agent or a message. */
  element?: string;
  title?: string;
  lane?: Lane;
  item?: Item;
}

/** The server's own commands are registered too, and hold every name without the `ui`. */
export function commandId(name: string): string {
  return `stoneforge.ui.${name}`;
}

export async function run(name: string, ...args: unknown[]): Promise<void> {
  await commands.executeCommand(commandId(name), ...args);
}

/** The kind and the id of a file under `.stoneforge/views/`. */
export function viewOf(uri: Uri | undefined): { kind: string; id: string } | undefined {
  const [, kind, id] = uri?.path.match(/\/\.stoneforge\/views\/(\w+)\/([^/]+)\.md$/) ?? [];
  return kind && id ? { kind, id } : undefined;
}

/** The element that was passed, or else the one whose file of this kind is being edited. */
export function elementOf(subject: Subject | undefined, kind: string): string | undefined {
  const view = viewOf(window.activeTextEditor?.document.uri);
  return subject?.element ?? (view?.kind === kind ? view.id : undefined);
}

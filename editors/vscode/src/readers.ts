// Text that is only to be read, such as a message thread or test output, in an ordinary editor.
import { EventEmitter, type TextDocumentContentProvider, Uri, window } from "vscode";

export const READER_SCHEME = "stoneforge-text";

export class Readers implements TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();
  private readonly changed = new EventEmitter<Uri>();
  readonly onDidChange = this.changed.event;

  /** `element` becomes the query, by which a command in the title bar knows what it is about. */
  async show(name: string, element: string, text: string): Promise<void> {
    const path = `/${name.replace(/[\\/]/g, " ")}`;
    const uri = Uri.from({ scheme: READER_SCHEME, path, query: element });
    this.texts.set(uri.toString(), text);
    this.changed.fire(uri);
    await window.showTextDocument(uri);
  }

  provideTextDocumentContent(uri: Uri): string {
    return this.texts.get(uri.toString()) ?? "Open this again from the Stoneforge sidebar.\n";
  }
}

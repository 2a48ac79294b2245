// All that is said to the human, or asked of them, goes through here and so stays text.
import { MarkdownString, type QuickPickItem, window } from "vscode";
import { oneLine } from "./wording";

/** VS Code makes `[a](command:b)` a link in notifications and prompts, and `$(a)` an icon. */
export function inert(text: string): string {
  return text.replaceAll("](", "]\u200b(").replaceAll("$(", "$\u200b(");
}

export function tooltip(heading: string, ...paragraphs: (string | false | null)[]): MarkdownString {
  const text = new MarkdownString("**").appendText(oneLine(heading)).appendMarkdown("**");
  for (const each of paragraphs) {
    if (each) text.appendMarkdown("\n\n").appendText(each.slice(0, 2000));
  }
  return text;
}

/** News that needs nothing from the human passes through the status bar. */
export function mention(text: string): void {
  window.setStatusBarMessage(`$(check) ${inert(oneLine(text, 120))}`, 6000);
}

export function complain(error: unknown): void {
  void window.showErrorMessage(inert(error instanceof Error ? error.message : String(error)));
}

/** For a listener, which has nobody to throw to. */
export function guarded<A extends unknown[]>(
  run: (...args: A) => unknown,
): (...args: A) => Promise<void> {
  return async (...args) => {
    try {
      await run(...args);
    } catch (error) {
      complain(error);
    }
  };
}

export async function confirm(question: string, detail: string, verb: string): Promise<boolean> {
  const options = { modal: true, detail: inert(detail) };
  return (await window.showWarningMessage(inert(question), options, verb)) === verb;
}

/** Undefined if the human cancels. */
export async function ask(
  title: string,
  options: { prompt?: string; placeHolder?: string; value?: string; optional?: boolean } = {},
): Promise<string | undefined> {
  const typed = await window.showInputBox({
    ...options,
    title: oneLine(title),
    prompt: options.prompt && inert(options.prompt),
    ignoreFocusOut: true,
  });
  return options.optional ? typed?.trim() : typed?.trim() || undefined;
}

export interface Option<T> extends QuickPickItem {
  value: T;
}

export function option<T>(value: T, icon: string, label: string, description = ""): Option<T> {
  return {
    value,
    label: `${icon && `$(${icon}) `}${inert(oneLine(label))}`,
    description: inert(oneLine(description)),
  };
}

export async function pick<T>(
  title: string,
  options: Option<T>[],
  placeHolder?: string,
): Promise<T | undefined> {
  const settings = { title: oneLine(title), placeHolder, matchOnDescription: true };
  return (await window.showQuickPick(options, settings))?.value;
}

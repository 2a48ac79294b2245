// Following a link in an agent's text: to a web page, or a file of the project, and nowhere else.
import { existsSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { commands, env, Range, Uri, ViewColumn } from "vscode";

/** A relative path is looked for in each of `roots` in turn. */
export async function followLink(target: string, roots: string[]): Promise<void> {
  if (/^https?:\/\//i.test(target)) return void (await env.openExternal(Uri.parse(target)));
  const [, name = "", line] = target.match(/^(.*?)(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?$/s) ?? [];
  const inside = (path: string) =>
    roots.some((root) => {
      const within = relative(root, path);
      return !isAbsolute(within) && within.split(sep)[0] !== "..";
    });
  const path = roots
    .map((root) => resolve(root, name))
    .find((each) => inside(each) && existsSync(each));
  if (!path) throw new Error(`${name} is not a file of this project.`);
  const at = Math.max(Number(line ?? 1) - 1, 0);
  const options = { selection: new Range(at, 0, at, 0), viewColumn: ViewColumn.One };
  await commands.executeCommand("vscode.open", Uri.file(path), options);
}

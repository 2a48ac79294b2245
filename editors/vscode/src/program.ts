// Finding `sf`. A project's own folders are never searched: opening a repository runs nothing.
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";

export function findProgram(configured: string): string | undefined {
  const name = configured.trim().replace(/^~(?=[\\/])/, homedir()) || "sf";
  // uv and pipx install to ~/.local/bin, which an editor started from a desktop often lacks.
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local", "bin")];
  const paths = isAbsolute(name)
    ? [name]
    : folders.filter((folder) => isAbsolute(folder)).map((folder) => join(folder, name));
  const endings = process.platform === "win32" ? [".exe", ""] : [""];
  return paths.flatMap((path) => endings.map((ending) => path + ending)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

import { type Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";
import { inert, tooltip } from "./messages";
import type { Summary } from "./protocol";
import { commandId } from "./subject";
import type { Team } from "./team";
import { dollars, dotted, number } from "./wording";

export function statusBar(team: Team): Disposable[] {
  const main = window.createStatusBarItem("team", StatusBarAlignment.Left, 10);
  const needs = window.createStatusBarItem("needsYou", StatusBarAlignment.Left, 9);
  main.name = "Stoneforge";
  main.command = commandId("menu");
  needs.name = "Stoneforge: Needs You";
  needs.command = commandId("needsYou");
  needs.tooltip = "Go through what needs you";
  needs.backgroundColor = new ThemeColor("statusBarItem.warningBackground");

  const listener = team.onChange(() => {
    const { summary, server } = team;
    const down = server.health === "stopped" || server.health === "missing";
    if (summary) {
      main.text = text(summary);
      main.tooltip = details(summary);
      needs.text = `$(bell-dot) ${summary.needsYou} ${summary.needsYou > 1 ? "need" : "needs"} you`;
    } else if (down) {
      main.text = `$(warning) Stoneforge ${server.health === "stopped" ? "stopped" : "needs sf"}`;
      main.tooltip = undefined;
    }
    summary || down ? main.show() : main.hide();
    summary?.needsYou ? needs.show() : needs.hide();
  });
  return [main, needs, listener];
}

function text({ working, waiting, queued, auto, trusted, target, todayUsd }: Summary): string {
  const loop = !trusted ? "Not trusted" : auto ? "Auto" : "Manual";
  return dotted(
    `$(${working ? "sync~spin" : "flame"}) ${loop}${target ? ` → ${inert(target)}` : ""}`,
    `${working} working`,
    waiting > 0 && `${number(waiting)} waiting`,
    queued > 0 && `${number(queued)} queued`,
    dollars(todayUsd),
  );
}

function details(summary: Summary) {
  return tooltip(
    "Stoneforge",
    summary.auto
      ? "Auto-dispatch is on: agents take each task that is ready."
      : "Auto-dispatch is off: agents take only what you hand them.",
    summary.leader ? `The loop runs in ${summary.leader}.` : "No loop is running.",
    summary.target && `New work lands on ${summary.target}.`,
    `${number(summary.ready)} ready, ${number(summary.blocked)} blocked.`,
    `${dollars(summary.todayUsd)} spent today.`,
  );
}

import { type Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";
import { inert, tooltip } from "./messages";
import type { Summary } from "./protocol";
import { commandId } from "./subject";
import type { Team } from "./team";
import { dollars, dotted, number } from "./wording";

const TARGET_LASTS_MS = 10_000;

export function statusBar(team: Team): Disposable[] {
  const main = window.createStatusBarItem("team", StatusBarAlignment.Left, 10);
  const needs = window.createStatusBarItem("needsYou", StatusBarAlignment.Left, 9);
  main.name = "Stoneforge";
  main.command = commandId("menu");
  needs.name = "Stoneforge: Needs You";
  needs.command = commandId("needsYou");
  needs.tooltip = "Go through what needs you";
  needs.backgroundColor = new ThemeColor("statusBarItem.warningBackground");

  let target: string | null = null;
  let lookedAt = 0;

  function draw(): void {
    const { summary, server } = team;
    const down = server.health === "stopped" || server.health === "missing";
    if (summary) {
      main.text = text(summary, target);
      main.tooltip = details(summary, target);
      needs.text = `$(bell-dot) ${summary.needsYou} ${summary.needsYou > 1 ? "need" : "needs"} you`;
    } else if (down) {
      main.text = `$(warning) Stoneforge ${server.health === "stopped" ? "stopped" : "needs sf"}`;
      main.tooltip = undefined;
    }
    summary || down ? main.show() : main.hide();
    summary?.needsYou ? needs.show() : needs.hide();
  }

  /** The target follows the checked-out branch, of which no notification tells. */
  async function lookUpTarget(): Promise<void> {
    if (!team.ready || Date.now() - lookedAt < TARGET_LASTS_MS) return;
    lookedAt = Date.now();
    target = (await team.call("status", { peek: true }).catch(() => undefined))?.target ?? null;
    draw();
  }

  return [
    main,
    needs,
    team.onSwitch(() => {
      lookedAt = 0;
    }),
    team.onChange(draw),
    team.onChange(lookUpTarget),
    window.onDidChangeWindowState(lookUpTarget),
    window.onDidChangeActiveTextEditor(lookUpTarget),
  ];
}

function text(
  { working, waiting, queued, auto, trusted, todayUsd }: Summary,
  target: string | null,
): string {
  const loop = !trusted ? "Not trusted" : auto ? "Auto" : "Manual";
  return dotted(
    `$(${working ? "sync~spin" : "flame"}) ${loop}${target ? ` → ${inert(target)}` : ""}`,
    `${working} working`,
    waiting > 0 && `${number(waiting)} waiting`,
    queued > 0 && `${number(queued)} queued`,
    dollars(todayUsd),
  );
}

function details(summary: Summary, target: string | null) {
  return tooltip(
    "Stoneforge",
    summary.auto
      ? "Auto-dispatch is on: agents take each task that is ready."
      : "Auto-dispatch is off: agents take only what you hand them.",
    summary.leader ? `The loop runs in ${summary.leader}.` : "No loop is running.",
    target && `New work lands on ${target}.`,
    `${number(summary.ready)} ready, ${number(summary.blocked)} blocked.`,
    `${dollars(summary.todayUsd)} spent today.`,
  );
}

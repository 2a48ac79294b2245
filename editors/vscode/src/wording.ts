// How numbers, times and lanes read, in the sidebar and in webviews alike.
import type { Lane, Spend } from "./protocol";

export const LANES: Record<Lane, { title: string; icon: string; color: string }> = {
  backlog: { title: "Backlog", icon: "archive", color: "descriptionForeground" },
  waiting: { title: "Waiting", icon: "history", color: "notificationsWarningIcon.foreground" },
  ready: { title: "Ready", icon: "circle-large-outline", color: "charts.green" },
  working: { title: "Working", icon: "play-circle", color: "charts.blue" },
  review: { title: "In review", icon: "git-pull-request", color: "charts.purple" },
  closed: { title: "Closed", icon: "pass", color: "descriptionForeground" },
};

export function number(value: number): string {
  return value.toLocaleString("en");
}

export function count(value: number, noun: string): string {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function dollars(usd: number): string {
  return usd.toLocaleString("en", { style: "currency", currency: "USD" });
}

/** Empty if nothing was spent. A subscription's cost is an estimate, and marked as one. */
export function spent(spend: Spend): string {
  const cost = spend.usd > 0 && (spend.estimatedUsd ? "~" : "") + dollars(spend.usd);
  const unpriced = spend.unpricedTokens > 0 && count(spend.unpricedTokens, "token");
  return [cost, unpriced].filter(Boolean).join(" + ");
}

export function duration(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (seconds < 59.5) return `${Math.round(seconds)} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** A time of day, with the date unless that is today's. */
export function moment(at: Date): string {
  const today = at.toDateString() === new Date().toDateString();
  const date = today ? {} : ({ month: "short", day: "numeric" } as const);
  return at.toLocaleString(undefined, { ...date, hour: "numeric", minute: "2-digit" });
}

export function oneLine(text: string, limit = 200): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length > limit ? `${line.slice(0, limit - 1)}…` : line;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function dotted(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(" · ");
}

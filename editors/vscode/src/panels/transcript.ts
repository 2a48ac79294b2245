// Following the sessions of one task or agent, and reading back into earlier ones.
import type { Disposable } from "vscode";
import type { Entry, Session, SessionEvent } from "../protocol";
import type { Team } from "../team";
import type { Part, ToSession } from "./messages";

/** Less than the server reads at once, so that a step back overlaps what is already shown. */
const STEP_BYTES = 200_000;
const SESSIONS_AT_FIRST = 4;

export class Transcript {
  private parts: Part[] = [];
  /** Sessions before the first part, newest first. */
  private unread: Session[] = [];
  private subscription: string | number | undefined;
  /** Events can overtake the answer that names their subscription. */
  private early: SessionEvent[] | undefined;
  private readonly listener: Disposable;
  private disposed = false;

  constructor(
    private readonly team: Team,
    private readonly post: (message: ToSession) => void,
  ) {
    this.listener = team.server.onSessionEvent((event) => this.hear(event));
  }

  get session(): Session | undefined {
    return this.parts.at(-1)?.session;
  }

  async follow(id: string): Promise<void> {
    this.unsubscribe();
    const early: SessionEvent[] = [];
    this.early = early;
    const { subscription, session, excerpt } = await this.team.call("session.subscribe", { id });
    this.subscription = subscription;
    if (this.disposed) return this.unsubscribe();
    this.parts = session && excerpt ? [{ session, ...excerpt }] : [];
    this.unread = [];
    this.early = undefined;
    this.show();
    for (const event of early) this.hear(event);
    if (!session) return;
    const { items } = await this.team.call("session.list", { id: session.id });
    this.unread = items.filter(({ startedAt }) => startedAt < session.startedAt);
    while (this.unread.length && !this.parts[0]?.start && this.parts.length < SESSIONS_AT_FIRST) {
      await this.stepBack();
    }
    this.show();
  }

  async readEarlier(): Promise<void> {
    await this.stepBack();
    this.show();
  }

  /** The server has gone, and its subscriptions with it. */
  forget(): void {
    this.subscription = undefined;
  }

  show(): void {
    const earlier = this.unread.length > 0 || Boolean(this.parts[0]?.start);
    this.post({ type: "parts", parts: this.parts, earlier });
  }

  dispose(): void {
    this.disposed = true;
    this.listener.dispose();
    this.unsubscribe();
  }

  private async stepBack(): Promise<void> {
    const [first] = this.parts;
    if (first?.start) {
      const offset = Math.max(0, first.start - STEP_BYTES);
      const { excerpt } = await this.team.call("session.show", { id: first.session.id, offset });
      first.entries = [...before(excerpt.entries, first.entries[0]), ...first.entries];
      first.start = offset;
      return;
    }
    const previous = this.unread.shift();
    if (!previous) return;
    const { session, excerpt } = await this.team.call("session.show", { id: previous.id });
    this.parts.unshift({ session, ...excerpt });
  }

  private hear(event: SessionEvent): void {
    if (this.early) return void this.early.push(event);
    const { subscription, session, entries } = event;
    if (subscription !== this.subscription) return;
    const part = this.parts.find((each) => each.session.id === session.id);
    if (part) Object.assign(part, { session, entries: part.entries.concat(entries) });
    else this.parts.push({ session, entries, start: 0 });
    this.post({ type: "entries", session, entries });
  }

  private unsubscribe(): void {
    const { subscription, team } = this;
    this.forget();
    if (subscription === undefined) return;
    team.act("session.unsubscribe", { subscription }).catch((e) => team.server.log.warn(`${e}`));
  }
}

function before(entries: Entry[], known: Entry | undefined): Entry[] {
  const text = JSON.stringify(known);
  const at = entries.findIndex((each) => each.at === known?.at && JSON.stringify(each) === text);
  return at < 0 ? entries : entries.slice(0, at);
}

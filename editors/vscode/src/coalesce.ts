const PAUSE_MS = 150;

/**
 * Wrap a reload so that runs never overlap, and any number of calls during one lead to just one
 * more. Thirty busy agents then cost no more than a few reloads a second.
 */
export function coalesce(run: () => Promise<void>): () => void {
  let running = false;
  let wanted = false;
  async function drain(): Promise<void> {
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await run();
        await new Promise((resume) => setTimeout(resume, PAUSE_MS));
      }
    } finally {
      running = false;
    }
  }
  return () => {
    wanted = true;
    if (!running) void drain();
  };
}

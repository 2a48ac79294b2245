// A webview's one way to the extension.
import { useEffect } from "preact/hooks";

declare function acquireVsCodeApi(): {
  postMessage(message: unknown): void;
  getState(): unknown;
  setState(state: unknown): void;
};

export const host = acquireVsCodeApi();

/** Add to what a reloaded window gives back to this page. */
export function remember(part: object): void {
  host.setState({ ...(host.getState() as object), ...part });
}

/** `hear` is kept from the first render, so it must change state only through setters. */
export function useMessages<T>(hear: (message: T) => void): void {
  useEffect(() => {
    const listener = ({ data }: MessageEvent<T>) => hear(data);
    window.addEventListener("message", listener);
    return () => window.removeEventListener("message", listener);
  }, []);
}

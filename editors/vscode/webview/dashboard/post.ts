import type { FromDashboard } from "../../src/panels/messages";
import { host } from "../host";

export function post(message: FromDashboard): void {
  host.postMessage(message);
}

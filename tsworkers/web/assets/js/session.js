// Who is looking, and what their roles let them do. The server has the last word.

import { get, token } from "./api.js";

let known = null;

export async function identify() {
  const secret = token.get();
  if (known?.secret !== secret) known = { secret, ...(await get(["me"])) };
}

export const me = () => (known?.secret === token.get() ? known : null);

// Each of these includes those before it, and an admin also holds every role that signs off.
const RANKS = ["viewer", "submitter", "operator", "admin"];

function holds(role) {
  const granting = RANKS.includes(role) ? RANKS.slice(RANKS.indexOf(role)) : [role, "admin"];
  return granting.some((held) => me()?.roles.includes(held));
}

export const mayOperate = () => holds("operator");

export const maySteer = (report) => holds(report.owner === me()?.name ? "submitter" : "operator");

export const maySignOff = (report, { signer }) => (signer ? holds(signer) : maySteer(report));

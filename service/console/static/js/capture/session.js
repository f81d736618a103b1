// Active liveness sessions. The console is both the backend that creates one and the page that runs it.

import { callApi } from "../api.js";

/** Creates an active liveness session with the form `fields`, and resolves to the POST /sessions response. */
export const createSession = (fields) => callApi("POST", "sessions", { form: fields });

/** Resolves to the GET /sessions response for `session`. */
export const fetchSession = (session) => callApi("GET", `sessions/${session.session_id}`);

/** Runs a new session with `fields` on `camera` until `signal` aborts. Resolves or rejects as `getSessionResult`. */
export async function runSession(camera, signal, fields) {
  const session = await createSession(fields);
  await camera.runSession(session, { signal });
  return getSessionResult(await fetchSession(session));
}

/**
 * Returns the plain route's response from the finished `session`, with its `lockout`. If the session made no decision,
 * throws an error with its `code`, or "session_expired", and the flag `isSessionFailure`.
 */
export function getSessionResult({ result, lockout, code, detail }) {
  if (result) return { lockout, ...result };
  const error = new Error(detail ?? "The time ran out. Start again.");
  throw Object.assign(error, { code: code ?? "session_expired", lockout, isSessionFailure: true });
}

// The backend's two calls to Evenlight. The API key never reaches the browser.

export const EVENLIGHT_URL = (process.env.EVENLIGHT_URL ?? "http://localhost:8000").replace(/\/$/, "");
const API_KEY = process.env.EVENLIGHT_KEY;
const TIMEOUT_MILLISECONDS = 15_000;

if (!API_KEY) throw new Error("Set EVENLIGHT_KEY to a key with the scopes enroll and verify.");

/** A refusal by Evenlight, with its `code`, such as user_waiting. */
export class EvenlightError extends Error {
  constructor({ code, detail }) {
    super(detail);
    this.code = code;
  }
}

async function callEvenlight(method, path, fields) {
  const response = await fetch(EVENLIGHT_URL + path, {
    method,
    headers: { Authorization: `Bearer ${API_KEY}`, ...(fields && { "Content-Type": "application/json" }) },
    body: JSON.stringify(fields),
    signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS),
  });
  const body = await response.json();
  if (!response.ok) throw new EvenlightError(body);
  return body;
}

/** Resolves to a new session for `fields`: its `session_id`, `token` and hosted `url`. */
export const createSession = (fields) => callEvenlight("POST", "/sessions", fields);

/** Resolves to the `status`, `action` and `user_id` of the session `sessionId`. */
export const fetchSession = (sessionId) => callEvenlight("GET", `/sessions/${sessionId}`);

// A web app with face enrollment at sign-up, and a face step-up before a sensitive page. See docs/login.md.
// Accounts live in memory, and the sign-up's cookie stands in for the app's own sign-in.

import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { createSession, EVENLIGHT_URL, EvenlightError, fetchSession } from "./evenlight.js";
import { renderAccountPage, renderCapturePage, renderMessagePage, renderSignUpPage } from "./pages.js";

const STEP_UP_MILLISECONDS = 5 * 60_000;
const MAX_BODY_BYTES = 4096;
const EVENLIGHT_ORIGIN = new URL(EVENLIGHT_URL).origin;
const HEADERS = {
  "Content-Type": "text/html; charset=utf-8",
  "Cache-Control": "no-store",
  // The component needs only these two sources.
  "Content-Security-Policy": `default-src 'self'; script-src ${EVENLIGHT_ORIGIN}; connect-src ${EVENLIGHT_ORIGIN}`,
};
const accountsByCookie = new Map();

const getAppUrl = () => `http://localhost:${server.address().port}`;
const redirectTo = (path, headers) => ({ status: 303, headers: { Location: path, ...headers } });

async function signUp(request) {
  if (!(request.headers["content-length"] <= MAX_BODY_BYTES)) return { status: 413 };
  const name = new URLSearchParams(await readText(request)).get("name") ?? "";
  const [cookie, account] = [randomUUID(), { name }];
  accountsByCookie.set(cookie, account);
  const headers = { "Set-Cookie": `account=${cookie}; HttpOnly; SameSite=Lax` };
  return { ...(await startFaceCheck(account)), headers };
}

/** Enrolls the face of `account` under a random id, or verifies it if it is enrolled. */
async function startFaceCheck(account) {
  const session = await createSession({
    action: account.faceUserId ? "verify" : "enroll",
    user_id: account.faceUserId ?? randomUUID(),
    return_url: `${getAppUrl()}/finish`,
  });
  account.pendingSessionId = session.session_id;
  return { body: renderCapturePage(session) };
}

/** Reads the session that `account` started, once. The id in the URL is ignored, since anyone can put one there. */
async function finishFaceCheck(account) {
  const sessionId = account.pendingSessionId;
  account.pendingSessionId = null;
  if (!sessionId) return redirectTo("/");
  const session = await fetchSession(sessionId);
  if (session.status !== "succeeded") {
    return { status: 403, body: renderMessagePage("Not confirmed", "We could not confirm that it is you.") };
  }
  if (session.action === "enroll") {
    account.faceUserId = session.user_id;
    return redirectTo("/");
  }
  account.stepUpExpiresAt = Date.parse(session.finished_at) + STEP_UP_MILLISECONDS;
  return redirectTo("/payslip");
}

function showPayslip(account) {
  if (!(Date.now() < account.stepUpExpiresAt)) return redirectTo("/");
  return { body: renderMessagePage("Your payslip", "Only you can read this page.") };
}

const ACCOUNT_ROUTES = new Map([
  ["GET /", (account) => ({ body: renderAccountPage(account) })],
  ["POST /face-check", startFaceCheck],
  ["GET /finish", finishFaceCheck],
  ["GET /payslip", showPayslip],
]);

async function routeRequest(request) {
  const route = `${request.method} ${request.url.split("?")[0]}`;
  const account = accountsByCookie.get(request.headers.cookie?.match(/(?:^|; )account=([\w-]+)/)?.[1]);
  if (request.method === "POST" && request.headers.origin !== getAppUrl()) return { status: 403 }; // CSRF.
  if (route === "GET /style.css") {
    return { headers: { "Content-Type": "text/css" }, body: await readFile(new URL("style.css", import.meta.url)) };
  }
  if (route === "POST /sign-up") return signUp(request);
  if (!ACCOUNT_ROUTES.has(route)) return { status: 404 };
  return account ? ACCOUNT_ROUTES.get(route)(account) : { body: renderSignUpPage() };
}

function handleError(error) {
  if (error instanceof EvenlightError && ["user_waiting", "user_locked"].includes(error.code)) {
    return { status: 429, body: renderMessagePage("Not now", error.message) };
  }
  console.error(error);
  return { status: 502, body: renderMessagePage("Out of service", "The face check is not available.") };
}

const server = createServer(async (request, response) => {
  const { status = 200, headers, body } = await routeRequest(request).catch(handleError);
  response.writeHead(status, { ...HEADERS, ...headers }).end(body);
});
server.listen(process.env.PORT ?? 3000, "127.0.0.1", () => console.log(`Open ${getAppUrl()}`));

// The example's HTML. No page has a script of its own.

import { EVENLIGHT_URL } from "./evenlight.js";

const escapeHtml = (text) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

const renderPage = (title, body) => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="/style.css">
<title>${escapeHtml(title)}</title>
<main><h1>${escapeHtml(title)}</h1>${body}</main>`;

export const renderSignUpPage = () =>
  renderPage(
    "Sign up",
    `<form method="post" action="/sign-up">
      <label>Your name <input name="name" required maxlength="100" autocomplete="name"></label>
      <button>Sign up with your face</button>
    </form>`,
  );

export const renderCapturePage = (session) =>
  renderPage(
    "Face check",
    `<script type="module" src="${EVENLIGHT_URL}/sdk/evenlight-capture.js"></script>
    <evenlight-capture session-id="${session.session_id}" token="${session.token}"></evenlight-capture>
    <p><a href="${escapeHtml(session.url)}">Use the hosted page instead</a></p>`,
  );

export const renderAccountPage = ({ name, faceUserId }) =>
  renderPage(
    `Hello, ${name}`,
    `<form method="post" action="/face-check">
      <button>${faceUserId ? "Show my payslip" : "Finish signing up"}</button>
    </form>`,
  );

export const renderMessagePage = (title, text) => renderPage(title, `<p>${escapeHtml(text)}</p><a href="/">Back</a>`);

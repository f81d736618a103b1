// <evenlight-capture>: a camera preview that streams frames to a liveness session and shows the service's prompts.
// Other origins load this file, so it imports nothing, and needs neither inline styles nor markup parsing.

const VIDEO_CONSTRAINTS = { video: { facingMode: "user", width: { ideal: 1280 }, height: { ideal: 960 } } };
const SESSION_FRAME_OPTIONS = { maxSize: 640, quality: 0.8 };
const FIRST_FRAME_TIMEOUT_MILLISECONDS = 10_000;
const FRAME_TIMEOUT_MILLISECONDS = 3000;
const REQUEST_TIMEOUT_MILLISECONDS = 10_000;
const RETRY_SECONDS = 1;
const MAX_CONSECUTIVE_FAILURES = 5;
const DIRECTIONS = { turn_left: "left", turn_right: "right" };
const CAMERA_ERROR_CODES = { NotAllowedError: "camera_denied", NotFoundError: "camera_not_found" };

/** English texts by code. Advice whose code is not here shows the service's `detail`. */
export const DEFAULT_TEXTS = Object.freeze({
  camera: "Camera",
  progress: "Progress",
  retry: "Try again",
  go_back: "Go back",
  camera_starting: "Waiting for the camera…",
  reconnecting: "Reconnecting…",
  face_camera: "Look at the camera",
  turn_left: "Turn your head to your left",
  turn_right: "Turn your head to your right",
  no_face: "Move your face into the outline.",
  succeeded: "Done",
  failed: "That did not work",
  expired: "This took too long. Please start again.",
  unauthorized: "This link is not valid any more. Please start again.",
  insecure_context: "Browsers allow the camera only over HTTPS or on localhost.",
  camera_denied: "The browser may not use the camera. Allow it in the site's settings.",
  camera_not_found: "No camera was found. Connect one.",
  camera_unavailable: "The camera does not start. Close any other program that uses it.",
  camera_stopped: "The camera has stopped. Check that it is connected and switched on.",
  service_unavailable: "The service does not answer. Check your connection.",
});

const STYLES = `
  :host {
    --accent: var(--evenlight-accent, #f7b733);
    --on-accent: var(--evenlight-on-accent, #2a1c05);
    --background: var(--evenlight-background, #131417);
    position: relative; display: block; overflow: hidden; width: 100%; max-width: 640px; aspect-ratio: 4 / 3;
    border-radius: 12px; background: var(--background); color: var(--evenlight-text, #fff);
  }
  @media (orientation: portrait) { :host { aspect-ratio: 3 / 4; max-height: 80svh; } }
  :host([hidden]), [hidden] { display: none !important; }
  * { box-sizing: border-box; margin: 0; }
  .root { position: absolute; inset: 0; container-type: size; }
  video { width: 100%; height: 100%; object-fit: cover; scale: -1 1; }
  .outline {
    position: absolute; inset: 0; height: min(70cqh, 95cqw); margin: auto; aspect-ratio: 3 / 4; border-radius: 50%;
    border: max(2px, 0.6cqmin) solid var(--evenlight-outline, #fffd); box-shadow: 0 0 0 100vmax #0006;
  }
  .messages { position: absolute; inset: 2cqh 3cqw 9cqh; display: flex; flex-direction: column; align-items: center; }
  p {
    padding: 0.3em 0.9em; border-radius: 1em; background: color-mix(in srgb, var(--background) 85%, transparent);
    font-size: max(15px, 5cqmin); font-weight: 600; line-height: 1.3; text-align: center;
  }
  p:empty { padding: 0; }
  .advice { margin-top: auto; font-size: max(15px, 4cqmin); font-weight: 400; }
  /* The preview is mirrored, so the person's own left is the screen's. */
  .arrow {
    position: absolute; top: calc(50% - 9.5cqmin); width: 19cqmin; height: 19cqmin; border-radius: 50%;
    background: var(--accent);
  }
  .arrow::after {
    content: ""; position: absolute; inset: 22%; background: var(--on-accent);
    clip-path: polygon(0 38%, 50% 38%, 50% 8%, 100% 50%, 50% 92%, 50% 62%, 0 62%);
  }
  .arrow.left { left: max(2cqw, 50% - 55cqmin); scale: -1 1; }
  .arrow.right { right: max(2cqw, 50% - 55cqmin); }
  progress { position: absolute; inset: auto 30% 3cqh; width: 40%; accent-color: var(--accent); }
  button, a {
    padding: 12px 24px; border: 0; border-radius: 8px; background: var(--accent); color: var(--on-accent);
    font: inherit; font-weight: 600; text-decoration: none; cursor: pointer;
  }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: 3px; }
  .stopped :is(video, .outline) { display: none; }
  .stopped .messages { inset: 4cqmin; justify-content: center; gap: 3cqmin; }
  .stopped .advice { margin: 0; }
`;

/** A camera or network failure. `code` is a key of `DEFAULT_TEXTS`, and `message` is its English text. */
export class CaptureError extends Error {
  constructor(code, options) {
    super(DEFAULT_TEXTS[code], options);
    Object.assign(this, { name: "CaptureError", code });
  }
}

/** Resolves at the first event of `sources`, which are [target, type] pairs. Rejects if `signal` aborts first. */
async function waitForEvent(signal, ...sources) {
  signal.throwIfAborted();
  const listenerController = new AbortController();
  await new Promise((resolve) => {
    for (const [target, type] of [[signal, "abort"], ...sources]) {
      target?.addEventListener(type, resolve, { signal: listenerController.signal });
    }
  });
  listenerController.abort();
  signal.throwIfAborted();
}

const sleep = (milliseconds, signal) =>
  waitForEvent(signal, [AbortSignal.timeout(Math.max(0, Math.round(milliseconds))), "abort"]);

/** The camera's stream in a video element. It is reopened after it ends or stalls, until `close` is called. */
class Camera {
  #controller = new AbortController();
  #video;
  #onStateChange;
  #track = null;
  #opening = null;

  /** `onStateChange` receives the code of a text to show in place of the preview, or null when the stream is open. */
  constructor(video, onStateChange) {
    this.#video = video;
    this.#onStateChange = onStateChange;
    // Safari pauses video after a call, an app switch or a move in the DOM.
    video.addEventListener("pause", () => this.#play(), { signal: this.signal });
  }

  /** Aborts when the camera is closed. */
  get signal() {
    return this.#controller.signal;
  }

  /** Resolves once the stream is open. Rejects with `CaptureError`. */
  open() {
    this.#opening ??= this.#requestStream().catch((error) => {
      this.#opening = null;
      throw error;
    });
    return this.#opening;
  }

  close() {
    this.#controller.abort();
    this.#releaseStream();
  }

  /** Resolves to a JPEG of the next frame, so that a frozen picture is never sent. Rejects with `CaptureError`. */
  async captureFrame({ maxSize = Infinity, quality = 0.92 }) {
    const hasFrame = (await this.#waitForFrame()) || (await this.#waitForFrame()); // The retry reopens the stream.
    if (!hasFrame) throw new CaptureError("camera_stopped");
    const { videoWidth, videoHeight } = this.#video;
    const scale = Math.min(1, maxSize / Math.max(videoWidth, videoHeight));
    const canvas = new OffscreenCanvas(Math.round(videoWidth * scale), Math.round(videoHeight * scale));
    canvas.getContext("2d", { willReadFrequently: true }).drawImage(this.#video, 0, 0, canvas.width, canvas.height);
    const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality });
    this.signal.throwIfAborted();
    return new File([jpeg], "frame.jpg", { type: jpeg.type });
  }

  async #requestStream() {
    this.signal.throwIfAborted();
    if (!isSecureContext) throw new CaptureError("insecure_context");
    this.#onStateChange("camera_starting");
    const stream = await navigator.mediaDevices.getUserMedia(VIDEO_CONSTRAINTS).catch((cause) => {
      throw new CaptureError(CAMERA_ERROR_CODES[cause.name] ?? "camera_unavailable", { cause });
    });
    const [track] = stream.getVideoTracks();
    if (this.signal.aborted) track.stop();
    this.signal.throwIfAborted();
    this.#track = track;
    this.#video.srcObject = stream;
    track.onended = () => this.#handleInterruption();
    this.#play();
    this.#onStateChange(null);
  }

  #play() {
    if (this.#track) this.#video.play().catch(() => {}); // A video that stays paused is handled as a stall.
  }

  #handleInterruption() {
    this.#releaseStream();
    this.#onStateChange("camera_stopped");
  }

  #releaseStream() {
    if (!this.#track) return;
    this.#track.onended = null;
    this.#track.stop();
    // Chromium never collects a video element that still has a source.
    this.#video.srcObject = this.#track = this.#opening = null;
  }

  /** Opens the stream if necessary, and resolves to whether a frame arrived. If none did, releases the stream. */
  async #waitForFrame() {
    await this.open();
    const [video, track] = [this.#video, this.#track];
    const timeout = AbortSignal.timeout(
      video.videoWidth ? FRAME_TIMEOUT_MILLISECONDS : FIRST_FRAME_TIMEOUT_MILLISECONDS,
    );
    while (this.#track === track && !timeout.aborted) {
      const presented = new AbortController();
      const callbackId = video.requestVideoFrameCallback(() => presented.abort());
      const sources = [presented.signal, timeout].map((signal) => [signal, "abort"]);
      await waitForEvent(this.signal, ...sources, [track, "ended"]).finally(() =>
        video.cancelVideoFrameCallback(callbackId),
      );
      if (presented.signal.aborted && !track.muted) return true; // A muted track delivers black frames, or none.
    }
    if (document.hidden) {
      // Browsers present no frames in a hidden tab, which is not a camera failure.
      await waitForEvent(this.signal, [document, "visibilitychange"]);
      return this.#waitForFrame();
    }
    if (this.#track === track) this.#handleInterruption();
    return false;
  }
}

/** Posts `image` to `url`. Resolves to the session's `state`, or after a transient failure to `retrySeconds`. */
async function postFrame(url, token, image, signal) {
  const body = new FormData();
  body.append("image", image);
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}` },
      body,
      credentials: "omit",
      referrerPolicy: "no-referrer",
      signal: AbortSignal.any([signal, AbortSignal.timeout(REQUEST_TIMEOUT_MILLISECONDS)]),
    });
    if (response.ok) return { state: await response.json() };
    if (response.status === 401) return { state: { status: "failed", code: "unauthorized" } };
    return { retrySeconds: Number(response.headers.get("Retry-After")) || RETRY_SECONDS };
  } catch {
    signal.throwIfAborted();
    return { retrySeconds: RETRY_SECONDS };
  }
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** The element's shadow DOM. `render` updates it from a plain description of the screen. */
class View {
  video = createElement("video", { part: "video", muted: true, playsInline: true });
  retryButton = createElement("button", { part: "button", type: "button" });
  #returnLink = createElement("a", { part: "button", rel: "noreferrer" });
  #prompt = createElement("p", { className: "prompt", part: "prompt", ariaLive: "assertive", ariaAtomic: "true" });
  #advice = createElement("p", { className: "advice", part: "advice", ariaLive: "polite", ariaAtomic: "true" });
  #arrow = createElement("div", { part: "arrow" });
  #progress = createElement("progress", { part: "progress" });
  #root = createElement(
    "div",
    { className: "root" },
    this.video,
    createElement("div", { className: "outline", part: "outline" }),
    this.#arrow,
    this.#progress,
    createElement("div", { className: "messages" }, this.#prompt, this.#advice, this.retryButton, this.#returnLink),
  );

  constructor(shadowRoot) {
    const styleSheet = new CSSStyleSheet();
    styleSheet.replaceSync(STYLES);
    shadowRoot.adoptedStyleSheets = [styleSheet];
    shadowRoot.append(this.#root);
  }

  /** Shows `screen` with `texts`. Its `prompt` and `advice` have a `code`, and a `detail` for a code without a text. */
  render({ prompt, advice, direction, progress, isStopped = false, canRetry = false, returnUrl }, texts) {
    const messages = [
      [this.#prompt, prompt],
      [this.#advice, advice],
      [this.retryButton, { code: "retry" }],
      [this.#returnLink, { code: "go_back" }],
    ];
    for (const [element, message] of messages) {
      const text = texts[message?.code] ?? message?.detail ?? "";
      // Screen readers announce every write to a live region, even of the same text.
      if (element.textContent !== text) element.textContent = text;
    }
    this.#root.classList.toggle("stopped", isStopped);
    this.video.ariaLabel = texts.camera;
    this.retryButton.hidden = !canRetry;
    Object.assign(this.#returnLink, { hidden: !returnUrl, href: returnUrl ?? "" });
    Object.assign(this.#arrow, { hidden: !direction, className: `arrow ${direction ?? ""}` });
    Object.assign(this.#progress, { hidden: progress === undefined, value: progress ?? 0, ariaLabel: texts.progress });
  }
}

/**
 * With the attributes `session-id` and `token`, runs that session, dispatches `evenlight-finish` with its final state,
 * and on success navigates to its `return_url` unless the event is cancelled. Without them, the methods control it.
 * `service-url` overrides the service's address, which defaults to the parent of this module's directory.
 */
export class EvenlightCapture extends HTMLElement {
  static observedAttributes = ["session-id", "token"];
  #view = new View(this.attachShadow({ mode: "open" }));
  #screen = { isStopped: true };
  #texts = DEFAULT_TEXTS;
  #camera = null;
  #attributeRun = null; // The `sessionId`, `token` and `controller` of the session that the attributes started.

  constructor() {
    super();
    const { texts } = this; // An own property, if it was set before the element was defined.
    delete this.texts;
    this.texts = texts;
  }

  /** The texts by code. Assign an object to translate; codes that it lacks keep their English text. */
  get texts() {
    return this.#texts;
  }

  set texts(texts) {
    this.#texts = Object.freeze({ ...DEFAULT_TEXTS, ...texts });
    this.#showScreen(this.#screen);
  }

  connectedCallback() {
    this.#scheduleUpdate();
  }

  disconnectedCallback() {
    this.#scheduleUpdate();
  }

  attributeChangedCallback() {
    this.#scheduleUpdate();
  }

  /** Starts the preview, which runs until `stopCamera` or the element's removal. Rejects with `CaptureError`. */
  async startCamera() {
    this.#camera ??= new Camera(this.#view.video, (code) =>
      this.#showScreen({ prompt: { code }, isStopped: code === "camera_stopped" }),
    );
    await this.#camera.open();
  }

  /** Releases the camera. Pending calls of the other methods reject with an AbortError. */
  stopCamera() {
    this.#camera?.close();
    this.#camera = null;
    this.#showScreen({ isStopped: true });
  }

  /**
   * Resolves to the next frame as an unmirrored JPEG file of `quality`, at most `maxSize` pixels on its long side.
   * Starts the camera if necessary. Rejects with `CaptureError`.
   */
  async captureFrame(options = {}) {
    const starting = this.startCamera();
    const camera = this.#camera;
    await starting;
    return camera.captureFrame(options);
  }

  /** Shows `text` over the preview, and a bar if `progress`, in [0, 1], is given. */
  showPrompt(text, { progress } = {}) {
    this.#showScreen({ prompt: { detail: text }, progress });
  }

  /**
   * Streams frames to `session`, the POST /sessions response, and resolves to the last frame's response. Leaves the
   * camera running. Rejects with `CaptureError`, after which it may be called again, or when `signal` aborts.
   */
  async runSession({ session_id: sessionId, token }, { signal } = {}) {
    const serviceUrl = (this.getAttribute("service-url") ?? new URL("..", import.meta.url).href).replace(/\/$/, "");
    const url = `${serviceUrl}/sessions/${encodeURIComponent(sessionId)}/frames`;
    const starting = this.startCamera();
    const runSignal = AbortSignal.any([this.#camera.signal, signal].filter(Boolean));
    await starting;
    for (let failureCount = 0; failureCount < MAX_CONSECUTIVE_FAILURES;) {
      runSignal.throwIfAborted();
      const startTime = performance.now();
      const image = await this.captureFrame(SESSION_FRAME_OPTIONS);
      const { state, retrySeconds } = await postFrame(url, token, image, runSignal);
      failureCount = state ? 0 : failureCount + 1;
      if (state && state.status !== "running") {
        this.#showScreen({});
        return state;
      }
      const { prompt = "reconnecting", advice, progress } = state ?? {};
      this.#showScreen({ prompt: { code: prompt }, advice: advice?.[0], direction: DIRECTIONS[prompt], progress });
      await sleep(state ? startTime + state.interval_ms - performance.now() : 1000 * retrySeconds, runSignal);
    }
    throw new CaptureError("service_unavailable");
  }

  #showScreen(screen) {
    this.#screen = screen;
    this.#view.render(screen, this.#texts);
  }

  #dispatch(type, detail) {
    return this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true, cancelable: true }));
  }

  /** Defers to a microtask, so that setting both attributes, or moving the element, starts or stops nothing twice. */
  #scheduleUpdate() {
    queueMicrotask(() => {
      const [sessionId, token] = EvenlightCapture.observedAttributes.map((name) => this.getAttribute(name));
      const previous = this.#attributeRun;
      if (this.isConnected && previous?.sessionId === sessionId && previous?.token === token) return;
      previous?.controller.abort();
      this.#attributeRun = null;
      if (previous || !this.isConnected) this.stopCamera();
      if (!this.isConnected || !sessionId || !token) return;
      const controller = new AbortController();
      this.#attributeRun = { sessionId, token, controller };
      this.#runUntilFinished({ session_id: sessionId, token }, controller.signal);
    });
  }

  async #runUntilFinished(session, signal) {
    try {
      let state;
      while (!state)
        state = await this.runSession(session, { signal }).catch((error) => this.#offerRetry(error, signal));
      this.#finishSession({ session_id: session.session_id, ...state });
    } catch (error) {
      if (error.name !== "AbortError") throw error;
    }
  }

  /** Shows the `CaptureError` `error`, and resolves on a click, a new camera or a restored connection. */
  async #offerRetry(error, signal) {
    if (signal.aborted || !(error instanceof CaptureError)) throw signal.reason ?? error;
    this.stopCamera();
    this.#showScreen({ prompt: error, isStopped: true, canRetry: true });
    this.#view.retryButton.focus({ preventScroll: true });
    this.#dispatch("evenlight-error", { code: error.code });
    const sources = [
      [this.#view.retryButton, "click"],
      [navigator.mediaDevices, "devicechange"],
      [window, "online"],
    ];
    await waitForEvent(signal, ...sources);
  }

  #finishSession(state) {
    const { status, code, advice, return_url: returnUrl } = state;
    this.stopCamera();
    this.#showScreen({
      prompt: { code: code === "unauthorized" ? code : status },
      advice: status === "failed" ? advice?.[0] : undefined,
      isStopped: true,
      returnUrl: status === "succeeded" ? undefined : returnUrl,
    });
    if (this.#dispatch("evenlight-finish", state) && status === "succeeded" && returnUrl) location.replace(returnUrl);
  }
}

if (!customElements.get("evenlight-capture")) customElements.define("evenlight-capture", EvenlightCapture);

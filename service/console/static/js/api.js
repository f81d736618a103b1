// API client and key storage. Paths are relative, so a reverse proxy may add a prefix.

const KEY_STORAGE_ITEM = "evenlight-key";
const REQUEST_TIMEOUT_MILLISECONDS = 15_000;
const MIN_UPLOAD_BYTES_PER_MILLISECOND = 50; // A slow mobile uplink. Extends the timeout of uploads.

/** Returns the API key or null. Session storage survives a reload and is cleared when the tab closes. */
export const getStoredKey = () => sessionStorage.getItem(KEY_STORAGE_ITEM);
/** Stores `key` for the lifetime of this tab. */
export const storeKey = (key) => sessionStorage.setItem(KEY_STORAGE_ITEM, key);
/** Removes the API key from session storage. */
export const clearStoredKey = () => sessionStorage.removeItem(KEY_STORAGE_ITEM);

/** A failed request. It has `message`, and the fields of the problem details if the service responded. */
class ApiError extends Error {
  constructor({ detail, ...fields }) {
    super(detail);
    Object.assign(this, fields);
  }
}

/**
 * Sends `method` to `path` with a multipart `form` or a `json` body, and resolves to the response JSON, to null for
 * 204, or to a `Blob` for CSV. Rejects with `ApiError`; a 401 also dispatches `unauthorized` on the window.
 */
export async function callApi(method, path, { query = {}, form, json, headers, key = getStoredKey(), timeout } = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const { response, result } = await fetchWithTimeout(url, {
    method,
    timeout,
    headers: { Authorization: `Bearer ${key}`, ...(json && { "Content-Type": "application/json" }), ...headers },
    ...(form ? encodeMultipart(form) : { body: JSON.stringify(json) }),
  });
  if (response.status === 204) return null;
  if (response.ok && result) return result;
  if (response.status === 401 && key === getStoredKey()) dispatchEvent(new Event("unauthorized"));
  if (result?.code) throw new ApiError({ ...result, retryAfter: Number(response.headers.get("Retry-After")) });
  throw new ApiError({ detail: `A proxy in front of the service answered with status ${response.status}.` });
}

/** Parses the JSON `text`. An integer beyond 2^53, such as a badge number in metadata, keeps its digits. */
export const parseJson = (text) =>
  JSON.parse(text, (_name, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value,
  );

async function readBody(response) {
  const type = response.headers.get("Content-Type");
  if (/csv/.test(type)) return response.blob();
  const text = await response.text();
  return text && /json/.test(type) ? parseJson(text) : null;
}

async function fetchWithTimeout(url, { bodySize = 0, timeout = REQUEST_TIMEOUT_MILLISECONDS, ...request }) {
  const signal = AbortSignal.timeout(timeout + Math.ceil(bodySize / MIN_UPLOAD_BYTES_PER_MILLISECOND));
  try {
    const response = await fetch(url, { ...request, signal });
    return { response, result: await readBody(response) };
  } catch {
    const cause = signal.aborted ? "The service took too long to answer." : "The service does not answer.";
    throw new ApiError({ detail: `${cause} Check that it is running, then try again.` });
  }
}

/** Returns `fields` as a multipart body, with its size in bytes. An array becomes one part per item. */
function encodeMultipart(fields) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) for (const value of [values].flat()) body.append(name, value);
  return { body, bodySize: [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0) };
}

/** Fetches up to `rowCount` `items` of a route from `cursor`. Resolves to the last page, with all `rows`. */
export async function fetchRows({ path, query, items }, rowCount, cursor) {
  const rows = [];
  let page = { next: cursor };
  do {
    const limit = Math.min(rowCount - rows.length, 1000);
    page = await callApi("GET", path, { query: { ...query, cursor: page.next, limit } });
    rows.push(...page[items]);
  } while (page.next !== null && rows.length < rowCount);
  return { ...page, rows };
}

/**
 * Sends DELETE to `path`, counting a missing resource as deleted. A timeout or a 5xx leaves the outcome unknown, so it
 * then calls `checkExists`, and rejects only if the resource still exists or that lookup fails too.
 */
export async function deleteResource(path, checkExists) {
  try {
    await callApi("DELETE", path);
  } catch (error) {
    if (["unknown_user", "unknown_photo"].includes(error.code)) return;
    if (error.status < 500) throw error;
    const exists = await checkExists().catch(() => {
      throw new ApiError({ ...error, detail: `It is not known whether this was deleted. ${error.message}` });
    });
    if (exists) throw new ApiError({ ...error, detail: `Nothing has been deleted so far. ${error.message}` });
  }
}

/** Returns a random value for the `Idempotency-Key` header. `crypto.randomUUID` is unavailable over plain HTTP. */
export const createIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Returns the API path of `userId`, followed by `suffix`. */
export const buildUserPath = (userId, suffix = "") => `users/${encodeURIComponent(userId)}${suffix}`;

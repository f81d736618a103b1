// Display formatting of numbers, dates and codes.

/** Formats `number` with the pluralized `noun`: "3 photos". */
export const formatCount = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** Formats `far` as "1 in 1,000". */
export const formatRate = (far) => `1 in ${Math.round(1 / far).toLocaleString("en")}`;

/** Formats `number` with `digits` decimals and a typographic minus sign. */
export const formatDecimal = (number, digits = 2) => number.toFixed(digits).replace("-", "−");

/** Formats `fraction`, in [0, 1], as a percentage. */
export const formatPercent = (fraction) => (fraction < 0.001 ? "under 0.1%" : `${(100 * fraction).toFixed(1)}%`);

/** Formats the `iso` timestamp as a local date and time. */
export const formatDateTime = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Formats the `iso` timestamp as a local date. */
export const formatDate = (iso) => new Date(iso).toLocaleDateString(undefined, { dateStyle: "medium" });

/** Formats the `iso` timestamp as a local time of day. */
export const formatTime = (iso) => new Date(iso).toLocaleTimeString(undefined, { timeStyle: "short" });

/** Formats `seconds`, rounded up to whole seconds or minutes. */
export const formatDuration = (seconds) =>
  seconds < 60 ? formatCount(Math.ceil(seconds), "second") : formatCount(Math.ceil(seconds / 60), "minute");

/** Formats `date` as "2026-03-09 17:05:00" in the browser's time zone. */
export const formatLocalTime = (date) => date.toLocaleString("sv");

/** Joins `items` with "and", or with "or" if `type` is "disjunction". */
export const formatList = (items, type = "conjunction") => new Intl.ListFormat("en", { type }).format(items);

/** Formats a snake_case `code` as a label: "no_face" becomes "No face". */
export const formatCode = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

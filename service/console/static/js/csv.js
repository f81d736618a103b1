// CSV export.

import { createElement } from "./dom.js";

/** Text that a spreadsheet may parse as a formula, number, date or boolean: =1+1, 007, 1e5, MAR1, true. */
const AUTO_CONVERTED_PATTERN =
  /^\P{L}|^(true|false)\s*$|^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}*\W*\d/iu;
/** An integer that a spreadsheet shows unchanged: no leading zero, and too short for scientific notation. */
const PLAIN_INTEGER_PATTERN = /^(0|[1-9]\d{0,10})$/;
const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel does not read UTF-8.

/** Returns user-supplied `text`, prefixed with an apostrophe if a spreadsheet would change it. */
export const escapeCell = (text) =>
  AUTO_CONVERTED_PATTERN.test(text ?? "") && !PLAIN_INTEGER_PATTERN.test(text) ? `'${text}` : text;

/** Downloads `rows` as `filename`. `columns` maps each header to a function from a row to its cell. */
export function saveCsv(filename, columns, rows) {
  const cells = [Object.keys(columns), ...rows.map((row) => Object.values(columns).map((getCell) => getCell(row)))];
  const quoteCell = (cell) => (typeof cell === "string" ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = cells.map((line) => `${line.map(quoteCell).join(",")}\r\n`);
  saveBlob(filename, new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" }));
}

/** Downloads `blob` as `filename`. */
export function saveBlob(filename, blob) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: filename }).click();
  URL.revokeObjectURL(href);
}

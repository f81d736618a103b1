// A table of a paginated route. Its row count and scroll offset survive a reload or history navigation.

import { fetchRows } from "../api.js";
import { createElement, setChildren } from "../dom.js";
import { getListPosition, restoreScroll, saveListPosition } from "../routing.js";
import { loadInto, renderError } from "./feedback.js";
import { runWithControlsDisabled } from "./forms.js";
import { renderButton } from "./layout.js";

const PAGE_SIZE = 25;

/**
 * Loads a table of `source` (see `fetchRows`) into `element`, or shows `empty`. `columns` maps each header to a
 * function from an item to its cell, `caption` formats the total, and `renderNote` returns content to show above
 * for a page. `keepContent` is as for `loadInto`.
 */
export function loadTable(element, { source, columns, empty, caption, renderNote, keepContent }) {
  async function renderContent() {
    const firstPage = await fetchRows(source, getListPosition().rows ?? PAGE_SIZE);
    const content = firstPage.rows.length ? renderTable({ source, columns, caption }, firstPage) : empty;
    return [renderNote?.(firstPage), content];
  }

  function onLoad() {
    const table = element.querySelector("table");
    if (table?.isConnected) restoreScroll(table);
  }

  loadInto(element, renderContent, { keepContent, onLoad });
}

function renderTable({ source, columns, caption }, firstPage) {
  const title = caption && createElement("h2");
  const [body, errorSlot] = [createElement("tbody"), createElement("div")];
  const more = createElement(
    "div",
    { class: "more" },
    renderButton({ onclick: () => runWithControlsDisabled(more, loadNextPage) }, "Show more"),
  );
  const renderCells = (item) =>
    Object.entries(columns).map(([label, renderCell]) =>
      createElement("td", { "data-label": label }, renderCell(item)),
    );
  let cursor;

  function appendPage({ rows, next, total }) {
    if (title) setChildren(title, caption(total));
    const added = rows.map((item) => createElement("tr", { tabindex: -1 }, renderCells(item)));
    body.append(...added);
    cursor = next;
    more.hidden = next === null;
    return added;
  }

  async function loadNextPage() {
    try {
      const [row] = appendPage(await fetchRows(source, PAGE_SIZE, cursor));
      setChildren(errorSlot);
      (row?.querySelector("a") ?? row)?.focus();
      if (body.isConnected) saveListPosition({ rows: body.rows.length });
    } catch (error) {
      setChildren(errorSlot, renderError(error));
    }
  }

  appendPage(firstPage);
  const headings = Object.keys(columns).map((label) => createElement("th", { scope: "col" }, label));
  return [
    title,
    createElement("table", {}, createElement("thead", {}, createElement("tr", {}, headings)), body),
    errorSlot,
    more,
  ];
}

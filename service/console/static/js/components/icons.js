// Line icons on a 24 by 24 grid.

import { createSvgElement } from "../dom.js";

const PATHS = {
  alert: "M12 3 2 20h20zM12 10v4M12 17v.1",
  arrow: "M4 12h16M13 5l7 7-7 7",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  check: "m5 13 4 4L19 7",
  cross: "M6 6l12 12M18 6 6 18",
  download: "M12 4v11M7 10l5 5 5-5M4 20h16",
  expand: "M3 9V3h6M15 3h6v6M21 15v6h-6M9 21H3v-6",
  face: "M3 8V3h5M16 3h5v5M21 16v5h-5M8 21H3v-5M9 9v1M15 9v1M8.5 14.5a4.5 4.5 0 0 0 7 0",
  hint: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 11v5M12 8v.1",
  key: "M8 11a4 4 0 1 0 0 8 4 4 0 0 0 0-8M11 12l8-8M16 7l3 3",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4 21a8 6 0 0 1 16 0",
  photo: "M3 4h18v16H3zM3 17l6-6 5 5 2-2 5 5M16 8v.1",
  search: "M10 4a6 6 0 1 0 0 12 6 6 0 0 0 0-12M15 15l5 5",
};

/** Returns the decorative SVG icon `name`. */
export const renderIcon = (name) =>
  createSvgElement(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    createSvgElement("path", { d: PATHS[name] }),
  );

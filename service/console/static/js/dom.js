// DOM construction. Strings always become text nodes, so user input is never parsed as markup.

/** Sets `attributes` and `children`, omitting null, undefined and false. An `on…` attribute adds a listener. */
function initializeElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

/** Returns an HTML `tag` element with `attributes` and `children`. */
export const createElement = (tag, attributes = {}, ...children) =>
  initializeElement(document.createElement(tag), attributes, children);

/** Returns an SVG `tag` element with `attributes` and `children`. */
export const createSvgElement = (tag, attributes = {}, ...children) =>
  initializeElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces the children of `element` with the flattened `children`, and returns `element`. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

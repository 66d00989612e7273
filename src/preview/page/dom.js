// Small helpers for the page. All text goes in as text nodes, so no name from a world becomes markup.

/**
 * The element with an id.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/**
 * A new element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties).append(...children);
  return element;
}

/**
 * A span with a style.
 * @param {Partial<CSSStyleDeclaration>} style
 */
export function styled(style, className = "", text = "") {
  const span = make("span", { className }, text);
  Object.assign(span.style, style);
  return span;
}

/**
 * A line with a name on the left and a value on the right.
 * @param {string} name
 * @param {string} value
 * @param {string} [color]
 */
export function entry(name, value, color) {
  const swatch = color ? [styled({ background: color }, "swatch")] : [];
  const parts = [make("span", { className: "name" }, name), make("span", { className: "value" }, value)];
  return make("div", { className: "entry" }, ...swatch, ...parts);
}

/**
 * A number to so many significant digits, with no zeros at its end.
 * @param {number} value
 */
export function rounded(value, digits = 4) {
  const short = Number(value.toPrecision(digits));
  const size = Math.abs(short);
  return size !== 0 && (size < 1e-4 || size >= 1e10) ? short.toExponential() : String(short);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/**
 * Gives a canvas one pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 */
export function fitPixels(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

// Mouse, touch and keys, as drags and zooms.

/**
 * Points are pixels right of and below the middle of the element.
 * @typedef {object} Handlers
 * @property {(move: number[], alternate: boolean) => void} drag
 * @property {(factor: number, point: number[]) => void} zoom
 * @property {(point: number[] | null) => void} [hover]
 */

/** @type {Record<string, number[] | undefined>} */
const ARROWS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
/** @type {Record<string, number | undefined>} */
const ZOOMS = { "+": 2, "=": 2, "-": 0.5 };

/**
 * @param {HTMLElement} element
 * @param {Handlers} on
 */
export function listen(element, on) {
  /** @type {Map<number, number[]>} The pointers that are down. */
  const down = new Map();
  /** @param {MouseEvent} event */
  const pointOf = (event) => [event.offsetX - element.clientWidth / 2, event.offsetY - element.clientHeight / 2];

  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    down.set(event.pointerId, pointOf(event));
  });
  element.addEventListener("lostpointercapture", (event) => down.delete(event.pointerId));
  element.addEventListener("pointerleave", () => on.hover?.(null));
  element.addEventListener("pointermove", (event) => {
    const [from, to] = [down.get(event.pointerId), pointOf(event)];
    if (!from) return on.hover?.(to);
    down.set(event.pointerId, to);
    const other = [...down.values()].find((point) => point !== to);
    if (other) on.zoom(distance(to, other) / distance(from, other), other);
    else on.drag([to[0] - from[0], to[1] - from[1]], event.shiftKey || event.buttons > 1);
  });
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  element.addEventListener("dblclick", (event) => on.zoom(event.shiftKey ? 0.5 : 2, pointOf(event)));
  element.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    // A pinch on a touchpad arrives as small steps with Ctrl held.
    on.zoom(2 ** (-pixels / (event.ctrlKey ? 60 : 240)), pointOf(event));
  });
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [move, factor] = [ARROWS[event.key], ZOOMS[event.key]];
    if (move) on.drag(move, event.shiftKey);
    if (factor) on.zoom(factor, [0, 0]);
  });
}

/**
 * @param {number[]} a
 * @param {number[]} b
 */
function distance(a, b) {
  return Math.max(1, Math.hypot(a[0] - b[0], a[1] - b[1]));
}

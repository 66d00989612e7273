// The flat map: the latest frames, placed under the current view.

/** @import {Frame} from "./api.js" */
/** @import {View} from "./view.js" */
import { clamp, find, fitPixels, make, rounded } from "./dom.js";

/** Up to this many objects are drawn afresh at each move. More are painted into the frame once. */
const MOST_LIVE_DOTS = 6000;
const RULER_PIXELS = 130;

export class FlatMap {
  canvas = find("map", HTMLCanvasElement);
  #context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  /** @type {{frame: Frame, sheet: HTMLCanvasElement, live: boolean}[]} From back to front. */
  #layers = [];
  #subject = "";

  /**
   * Earlier frames of the same subject stay, to fill the edges while the view moves.
   * @param {Frame} frame
   * @param {boolean} final
   * @param {string} version The world's.
   */
  add(frame, final, version) {
    const { settings, layer, shade, spacing } = frame.request;
    const subject = JSON.stringify([version, settings, layer, shade]);
    const kept = subject === this.#subject ? this.#layers : [];
    this.#subject = subject;

    const live = frame.markers.reduce((sum, kind) => sum + (kind.count ?? 0), 0) <= MOST_LIVE_DOTS;
    const added = { frame, sheet: paint(frame, !live), live };
    this.#layers = final ? [...kept.slice(-2), added] : [added, ...kept.slice(-1).filter(isFinerThan(spacing))];
  }

  /** @param {View} view */
  draw(view) {
    const context = this.#context;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    fitPixels(this.canvas);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    for (const { frame, sheet, live } of this.#layers) {
      const cell = frame.request.spacing / view.scale;
      const x = width / 2 + (frame.origin[0] - view.x) / view.scale;
      const y = height / 2 - (frame.origin[1] - view.y) / view.scale;
      // A sample is the middle of its square.
      const box = new DOMRect(x - cell / 2, y + cell / 2 - sheet.height * cell, sheet.width * cell, sheet.height * cell);
      context.imageSmoothingEnabled = cell < 12;
      context.drawImage(sheet, box.x, box.y, box.width, box.height);
      if (frame !== this.#layers.at(-1)?.frame) continue;
      if (cell >= 24 && sheet.width < 400) drawGrid(context, box, cell);
      if (live) drawDots(context, frame, [x, y], view.scale);
    }
    drawRuler(view.scale);
  }
}

/**
 * A frame as a canvas with a pixel for each sample.
 * @param {Frame} frame
 * @param {boolean} withObjects
 */
export function paint(frame, withObjects) {
  const sheet = make("canvas", { width: frame.image.width, height: frame.image.height });
  const context = /** @type {CanvasRenderingContext2D} */ (sheet.getContext("2d"));
  context.putImageData(frame.image, 0, 0);
  if (withObjects) drawDots(context, frame, [0.5, sheet.height - 0.5], frame.request.spacing);
  return sheet;
}

/** @param {number} spacing */
function isFinerThan(spacing) {
  return (/** @type {{frame: Frame}} */ layer) => layer.frame.request.spacing < spacing;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 * @param {number[]} corner The pixel of the south-west sample.
 * @param {number} scale Metres a pixel.
 */
function drawDots(context, frame, [left, bottom], scale) {
  context.strokeStyle = "#000b";
  for (const { color, offsets, min_distance: apart } of frame.markers) {
    const radius = clamp((0.3 * apart) / scale, 0.9, 5);
    context.fillStyle = color;
    for (let n = 0; n < offsets.length; n += 2) {
      const [x, y] = [left + offsets[n] / scale, bottom - offsets[n + 1] / scale];
      if (radius < 1.5) {
        context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
        continue;
      }
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      context.stroke();
      context.fill();
    }
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {DOMRect} box
 * @param {number} cell
 */
function drawGrid(context, box, cell) {
  context.fillStyle = "#0002";
  for (let x = box.left; x < box.right; x += cell) context.fillRect(x, box.top, 1, box.height);
  for (let y = box.top; y < box.bottom; y += cell) context.fillRect(box.left, y, box.width, 1);
}

/** @param {number} scale */
function drawRuler(scale) {
  const most = RULER_PIXELS * scale;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = power * ([5, 2].find((digit) => digit * power <= most) ?? 1);
  find("ruler-bar", HTMLElement).style.width = `${metres / scale}px`;
  find("ruler-text", HTMLElement).textContent = metres < 1000 ? `${rounded(metres)} m` : `${rounded(metres / 1000)} km`;
}

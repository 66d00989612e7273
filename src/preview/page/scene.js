// The 3D view: a frame's heights as a surface or a point cloud, in the frame's colours.

/** @import {Frame} from "./api.js" */
/** @import {View} from "./view.js" */
import { find, fitPixels } from "./dom.js";
import { paint } from "./map.js";
import { FRAGMENT, VERTEX } from "./shaders.js";

/** How tall a field that is not in metres stands, and the most that anything does, in widths. */
const FIELD_HEIGHT = 0.08;
const MOST_HEIGHT = 0.6;

export class Scene {
  #canvas = find("scene", HTMLCanvasElement);
  #gl;
  #program;
  /** @type {{frame: Frame, low: number, high: number} | undefined} */
  #shown;

  constructor() {
    const gl = this.#canvas.getContext("webgl2");
    if (!gl) throw new Error("The 3D view needs WebGL 2, which this browser does not offer.");
    this.#gl = gl;
    this.#program = link(gl);
    gl.useProgram(this.#program);
    gl.enable(gl.DEPTH_TEST);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    // Float textures cannot be filtered without an extension.
    for (const [unit, filter] of [gl.NEAREST, gl.LINEAR].entries()) {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, filter);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, filter);
    }
    gl.uniform1i(this.#uniform("colors"), 1);
  }

  /** @param {Frame} frame One that has a shape. */
  add(frame) {
    const gl = this.#gl;
    const [width, height] = frame.request.size;
    gl.activeTexture(gl.TEXTURE0);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.R32F, width, height, 0, gl.RED, gl.FLOAT, frame.shape);
    gl.activeTexture(gl.TEXTURE1);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, paint(frame, true));
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, triangles(width + 2, height + 2), gl.STATIC_DRAW);
    const low = frame.shape.reduce((a, b) => Math.min(a, b));
    const high = frame.shape.reduce((a, b) => Math.max(a, b));
    this.#shown = { frame, low, high };
  }

  /** @param {View} view */
  draw(view) {
    if (!this.#shown) return;
    const gl = this.#gl;
    const { frame, low, high } = this.#shown;
    const { size, spacing, shade, layer, settings } = frame.request;
    const { clientWidth, clientHeight } = this.#canvas;
    fitPixels(this.#canvas);
    gl.viewport(0, 0, this.#canvas.width, this.#canvas.height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);

    const across = view.scale * Math.min(clientWidth, clientHeight);
    const span = high - low || 1;
    const inMetres = shade || (settings.expression === null && (typeof layer === "string" || layer.field === "height"));
    const stretch = Math.min(view.lift * (inMetres ? 1 / across : FIELD_HEIGHT / span), MOST_HEIGHT / span);
    const points = view.mode === "points";
    gl.uniform2f(this.#uniform("corner"), (frame.origin[0] - view.x) / across, (frame.origin[1] - view.y) / across);
    gl.uniform1f(this.#uniform("cell"), spacing / across);
    gl.uniform2f(this.#uniform("vertical"), (low + high) / 2, stretch);
    gl.uniform1f(this.#uniform("floorLevel"), (-span * stretch) / 2 - 0.025);
    gl.uniform3f(this.#uniform("camera"), radians(view.yaw), radians(view.pitch), clientWidth / clientHeight);
    gl.uniform1f(this.#uniform("pointSize"), points ? 3 * devicePixelRatio : 0);
    gl.uniform1f(this.#uniform("shading"), shade ? 0 : 0.6);
    if (points) gl.drawArrays(gl.POINTS, 0, size[0] * size[1]);
    else gl.drawElements(gl.TRIANGLES, 6 * (size[0] + 1) * (size[1] + 1), gl.UNSIGNED_INT, 0);
  }

  /** @param {string} name */
  #uniform(name) {
    return this.#gl.getUniformLocation(this.#program, name);
  }
}

/** @param {number} degrees */
export function radians(degrees) {
  return (degrees * Math.PI) / 180;
}

/** @param {WebGL2RenderingContext} gl */
function link(gl) {
  const program = gl.createProgram();
  for (const [type, source] of /** @type {const} */ ([[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]])) {
    const shader = /** @type {WebGLShader} */ (gl.createShader(type));
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(`The 3D view failed: ${gl.getProgramInfoLog(program)}`);
  return program;
}

/**
 * Two triangles for each cell of a grid of vertices.
 * @param {number} columns
 * @param {number} rows
 */
function triangles(columns, rows) {
  const cell = [0, 1, columns + 1, 0, columns + 1, columns];
  const indices = new Uint32Array(6 * (columns - 1) * (rows - 1));
  let next = 0;
  for (let j = 0; j < rows - 1; j++) {
    for (let i = 0; i < columns - 1; i++) {
      for (const corner of cell) indices[next++] = j * columns + i + corner;
    }
  }
  return indices;
}

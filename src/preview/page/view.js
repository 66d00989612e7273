// What the designer is looking at. All of it is kept in the URL.

/** @import {FrameRequest, Settings, World} from "./api.js" */
import { clamp } from "./dom.js";

/** Metres from the origin to the last valid position. */
const REACH = 1e9;
/** At the closest zoom, a sample is this many pixels across. */
const LARGEST_SAMPLE = 64;
/** Samples along the side of the 3D view, and the most along a map's. */
const SCENE_SAMPLES = 480;
const MAP_SAMPLES = 4000;

const LAYERS = /** @type {const} */ (["relief", "biomes", "field", "expression"]);
export const MODES = /** @type {const} */ (["map", "surface", "points"]);
const NUMBERS = /** @type {const} */ (["x", "y", "scale", "yaw", "pitch", "lift"]);
const TEXTS = /** @type {const} */ (["field", "expression", "seed"]);
const FLAGS = /** @type {const} */ (["shade", "objects"]);

export class View {
  /** The middle of the view, in metres. */
  x = 0;
  y = 0;
  /** Metres a pixel; 0 until it has been fitted to a world. */
  scale = 0;
  /** @type {typeof LAYERS[number]} */
  layer = "relief";
  field = "height";
  expression = "";
  shade = true;
  objects = false;
  seed = "";
  /** @type {Map<string, number>} The params that differ from the file's. */
  params = new Map();
  /** @type {typeof MODES[number]} */
  mode = "map";
  /** The 3D camera in degrees, and how many times heights are stretched. */
  yaw = -20;
  pitch = 36;
  lift = 1.5;

  /** @param {string} hash A URL's fragment. What is missing or malformed keeps its default. */
  static parse(hash) {
    const view = new View();
    const query = new URLSearchParams(hash.slice(1));
    for (const [key, text] of query) {
      const number = Number.parseFloat(text);
      if (!Number.isFinite(number)) continue;
      if (key.startsWith("params.")) view.params.set(key.slice("params.".length), number);
      for (const name of NUMBERS) if (name === key) view[name] = number;
    }
    for (const name of TEXTS) view[name] = query.get(name) ?? view[name];
    for (const name of FLAGS) view[name] = query.has(name) ? query.get(name) === "true" : view[name];
    view.layer = LAYERS.find((layer) => layer === query.get("layer")) ?? view.layer;
    view.mode = MODES.find((mode) => mode === query.get("mode")) ?? view.mode;
    return view;
  }

  /** A URL's fragment, with all that differs from the defaults. */
  hash() {
    const [query, defaults] = [new URLSearchParams(), new View()];
    for (const name of /** @type {const} */ ([...NUMBERS, "layer", "mode", ...TEXTS, ...FLAGS])) {
      const value = this[name];
      const short = typeof value === "number" ? Number(value.toFixed(name === "scale" ? 8 : 3)) : value;
      if (value !== defaults[name]) query.set(name, String(short));
    }
    for (const [name, value] of this.params) query.set(`params.${name}`, String(value));
    return `#${query}`;
  }

  /**
   * Shows a layer, shaded only if it is the ground: shadows would falsify a field's colours.
   * @param {typeof LAYERS[number]} layer
   */
  show(layer) {
    /** @param {string} name */
    const isGround = (name) => name === "relief" || name === "biomes";
    if (isGround(layer) !== isGround(this.layer)) this.shade = isGround(layer);
    this.layer = layer;
  }

  /**
   * Drops what the world no longer has, and keeps the rest within its limits.
   * @param {World} world
   * @param {number[]} stage Its width and height in pixels.
   */
  conform(world, stage) {
    if (this.scale <= 0) this.scale = world.extent / Math.max(1, Math.min(...stage));
    this.scale = limitScale(this.scale, world);
    this.x = clamp(this.x, -REACH, REACH);
    this.y = clamp(this.y, -REACH, REACH);
    this.pitch = clamp(this.pitch, 5, 89);
    this.lift = clamp(this.lift, 0.5, 8);
    this.yaw %= 360;
    const gone = {
      relief: false,
      biomes: world.biomes.length === 0,
      field: !world.fields.includes(this.field),
      expression: this.expression.trim() === "",
    };
    if (gone[this.layer]) this.show("relief");
    for (const [name, value] of this.params) {
      const param = world.params.find((param) => param.name === name);
      if (param) this.params.set(name, clamp(value, param.min, param.max));
      else this.params.delete(name);
    }
  }

  /**
   * Zooms, keeping the ground under one point of the stage where it is.
   * @param {number} factor Above 1 is closer.
   * @param {number[]} point Pixels right of and below the middle.
   * @param {World} world
   */
  zoom(factor, [right, down], world) {
    const scale = limitScale(this.scale / factor, world);
    this.x += right * (this.scale - scale);
    this.y -= down * (this.scale - scale);
    this.scale = scale;
  }

  /** @returns {Settings} */
  settings() {
    const expression = this.layer === "expression" ? this.expression : null;
    return { seed: this.seed, params: Object.fromEntries(this.params), expression };
  }

  /**
   * The samples that fill the stage. They are those of a level of detail, so panning does not shimmer.
   * @param {World} world
   * @param {number[]} stage
   * @returns {FrameRequest}
   */
  request(world, stage, coarser = 0) {
    const flat = this.mode === "map";
    const pixels = flat ? stage : stage.map(() => Math.min(...stage));
    const least = Math.max(...pixels) / (flat ? MAP_SAMPLES : SCENE_SAMPLES * Math.SQRT2);
    const lod = Math.ceil(Math.log2((this.scale * Math.max(least, flat ? 0.65 : 0)) / world.spacing));
    const spacing = world.spacing * 2 ** (Math.max(lod, 0) + coarser);
    const last = Math.floor(REACH / spacing);
    const ends = [this.x, this.y].map((middle, axis) => {
      const half = (pixels[axis] * this.scale) / 2;
      return [Math.floor((middle - half) / spacing), Math.ceil((middle + half) / spacing)].map((end) => clamp(end, -last, last));
    });
    return {
      settings: this.settings(),
      layer: this.layer === "field" ? { field: this.field } : this.layer === "biomes" ? "biomes" : "relief",
      // Without heights to shade by, the 3D view would take the biomes' indices for its shape.
      shade: this.shade || (!flat && this.layer === "biomes"),
      objects: this.objects && coarser === 0,
      shape: !flat,
      origin: ends.map(([first]) => first * spacing),
      size: ends.map(([first, end]) => end - first + 1),
      spacing,
    };
  }
}

/**
 * @param {number} scale
 * @param {World} world
 */
function limitScale(scale, world) {
  return clamp(scale, world.spacing / LARGEST_SAMPLE, REACH / 500);
}

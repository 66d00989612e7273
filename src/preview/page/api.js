// The calls that the page makes, and what they return.

/**
 * @typedef {{message: string, file?: string, line?: number, column?: number, excerpt?: string, help?: string | null}} Problem
 * @typedef {{name: string, value: number, min: number, max: number}} Param
 * @typedef {{name: string, color: string}} Biome
 * @typedef {{name: string, seed: string, spacing: number, extent: number, params: Param[], fields: string[],
 *   biomes: Biome[], object_kinds: string[]}} World
 * @typedef {{version: string, path: string | null, world: World | null, problems: Problem[],
 *   initial: {seed: string | null, params: Record<string, number>}}} News
 * @typedef {{seed: string, params: Record<string, number>, expression: string | null}} Settings
 * @typedef {{settings: Settings, layer: "relief" | "biomes" | {field: string}, shade: boolean, objects: boolean,
 *   shape: boolean, origin: number[], size: number[], spacing: number}} FrameRequest
 * @typedef {{kind: "scale", min: number, max: number, mean: number, below_zero: number,
 *   bins: {color: string, count: number}[]}} Scale
 * @typedef {{kind: "biomes", biomes: (Biome & {count: number})[]}} Shares
 * @typedef {{name: string, color: string, min_distance: number, count: number | null, offsets: Float32Array}} Markers
 * @typedef {{request: FrameRequest, origin: number[], legend: Scale | Shares, image: ImageData,
 *   shape: Float32Array, markers: Markers[]}} Frame
 * @typedef {{fields: [string, number | null][], biome: number | null, expression: number | null}} Reading
 */

/** The server understood a request, but the world cannot answer it. */
export class Refusal extends Error {
  /** @param {Problem[]} problems */
  constructor(problems) {
    super(problems[0].message);
    this.problems = problems;
  }
}

/**
 * The world and its problems, or null if this version is still the latest.
 * @param {string} version
 * @returns {Promise<News | null>}
 */
export async function fetchNews(version) {
  const response = await post("world", { version });
  return response.status === 204 ? null : response.json();
}

/**
 * @param {FrameRequest} request
 * @returns {Promise<Frame>}
 */
export async function fetchFrame(request) {
  const buffer = await (await post("frame", request)).arrayBuffer();
  let end = 4 + new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, end - 4)));
  /** @param {number} words */
  const take = (words) => new Float32Array(buffer, (end += 4 * words) - 4 * words, words);

  const [width, height] = request.size;
  const pixels = take(width * height);
  const image = new ImageData(new Uint8ClampedArray(buffer, pixels.byteOffset, pixels.byteLength), width);
  const shape = take(request.shape ? width * height : 0);
  for (const kind of header.markers) kind.offsets = take(2 * (kind.count ?? 0));
  return { ...header, request, image, shape };
}

/**
 * @param {Settings} settings
 * @param {number[]} position
 * @returns {Promise<Reading>}
 */
export async function fetchReading(settings, position) {
  return (await post("probe", { settings, position })).json();
}

/**
 * @param {string} call
 * @param {object} body
 */
async function post(call, body) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(`api/${call}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (response.ok) return response;
  const explained = response.headers.get("content-type") === "application/json";
  throw new Refusal(explained ? (await response.json()).problems : [{ message: `${response.status} ${await response.text()}` }]);
}

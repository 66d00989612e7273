// Joins the parts: edits change the view, and the view decides what is fetched and drawn.

/** @import {News, World} from "./api.js" */
import { fetchNews } from "./api.js";
import { Controls } from "./controls.js";
import { find, pause } from "./dom.js";
import { Frames } from "./frames.js";
import { listen } from "./gestures.js";
import { showLegend } from "./legend.js";
import { FlatMap } from "./map.js";
import { Probe } from "./probe.js";
import { report } from "./problems.js";
import { radians, Scene } from "./scene.js";
import { View } from "./view.js";

/** Milliseconds between looks at the world's files. */
const WATCH_EVERY = 120;

const stage = find("stage", HTMLElement);
const sceneCanvas = find("scene", HTMLCanvasElement);
const stageSize = () => [stage.clientWidth, stage.clientHeight];

let view = View.parse(location.hash);
/** @type {World | null} The last good one. */
let world = null;
let version = "";
/** @type {Scene | undefined} Made on first use, so that the map works without WebGL. */
let scene;
/** @type {number[] | null} */
let cursor = null;
let [nextDraw, nextSave] = [0, 0];

const map = new FlatMap();
const probe = new Probe();
const controls = new Controls(edit);
const frames = new Frames({
  plan: (coarser) => view.request(/** @type {World} */ (world), stageSize(), coarser),
  show(frame, final) {
    if (frame.request.shape) (scene ??= new Scene()).add(frame);
    else map.add(frame, final, version);
    // A coarse frame has no objects, and the legend would jump without them.
    if (final || !view.objects) showLegend(frame);
    report("frame", []);
    if (final) hover(cursor);
    draw();
  },
  refuse: (problems) => report("frame", problems),
  busy: (busy) => (stage.ariaBusy = String(busy)),
});

/** @param {(view: View, world: World) => void} change */
function edit(change) {
  if (!world) return;
  change(view, world);
  view.conform(world, stageSize());
  controls.sync(view);
  cancelAnimationFrame(nextDraw);
  nextDraw = requestAnimationFrame(draw);
  // Browsers limit how often a page may change its URL.
  clearTimeout(nextSave);
  nextSave = window.setTimeout(() => history.replaceState(null, "", view.hash()), 150);
  void frames.update();
}

function draw() {
  const flat = view.mode === "map";
  map.canvas.hidden = find("ruler", HTMLElement).hidden = !flat;
  sceneCanvas.hidden = flat;
  if (flat) map.draw(view);
  else scene?.draw(view);
}

/** @param {number[] | null} point */
function hover(point) {
  cursor = point;
  if (world) void probe.move(view, world, point);
}

/**
 * Moves the ground with the cursor.
 * @param {number[]} move Pixels right and down.
 * @param {number} turn How far the camera has turned from north, in radians.
 */
function pan([right, down], turn) {
  view.x -= (right * Math.cos(turn) - down * Math.sin(turn)) * view.scale;
  view.y += (right * Math.sin(turn) + down * Math.cos(turn)) * view.scale;
}

/** @param {number[]} move */
function orbit([right, down]) {
  view.yaw += right * 0.35;
  view.pitch += down * 0.25;
}

/** @param {News} news */
function receive(news) {
  if (version === "" && location.hash === "") {
    view.seed = news.initial.seed ?? "";
    view.params = new Map(Object.entries(news.initial.params));
  }
  version = news.version;
  report("file", news.problems);
  if (news.problems.length > 0) showStatus(news.world ? "Showing the last good version" : "The file has errors", true);
  else showStatus(news.path === null ? "Built-in world" : `Watching ${news.path}`, false);
  if (!news.world) return;
  world = news.world;
  controls.build(world);
  frames.invalidate();
  edit(() => {});
}

/**
 * @param {string} text
 * @param {boolean} bad
 */
function showStatus(text, bad) {
  Object.assign(find("status", HTMLElement), { textContent: text, title: text, className: bad ? "bad" : "" });
}

async function watch() {
  for (;;) {
    const news = await fetchNews(version).catch(() => {
      showStatus("terrain preview has stopped", true);
      version = "lost";
    });
    if (news) receive(news);
    await pause(news === undefined ? 2000 : WATCH_EVERY);
  }
}

listen(map.canvas, {
  drag: (move) => edit(() => pan(move, 0)),
  zoom: (factor, point) => edit((_, shown) => view.zoom(factor, point, shown)),
  hover,
});
listen(sceneCanvas, {
  drag: (move, alternate) => edit(() => (alternate ? pan(move, radians(view.yaw)) : orbit(move))),
  zoom: (factor) => edit((_, shown) => view.zoom(factor, [0, 0], shown)),
});
new ResizeObserver(() => edit(() => {})).observe(stage);
addEventListener("hashchange", () => {
  // A box that has the focus would keep its old text.
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  view = View.parse(location.hash);
  edit(() => {});
});
void watch();

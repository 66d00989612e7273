// The example page, in real MapLibre GL.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { connect, exactHeights } from "./client.js";
import { descriptors, openPage, ROOT, screenshot, serveFiles, start, WORLD } from "./harness.js";

const RADIUS = 6378137;

test("MapLibre shows 3D terrain whose elevations agree with SampleHeights", async (t) => {
  const site = await serveFiles(t, join(ROOT, "examples/maplibre"));
  const server = await start(t, ["serve", WORLD, "--cors-origin", site]);
  const page = await openPage(t, { width: 640, height: 440 });
  await page.goto(`${site}/index.html?server=${server}&world=world#15/0/0/0/45`);

  // All four quadrants, near the middle of the view, where the finest tiles are loaded.
  const points = [-190, -70, 35, 160].flatMap((x) => [-140, -20, 115].map((y) => [x, y]));
  const degrees = points.map(([x, y]) => [x / RADIUS, Math.atan(Math.sinh(y / RADIUS))].map((angle) => (angle * 180) / Math.PI));
  const elevations = await page.evaluate(async (places) => {
    const { map } = await import("./map.js");
    map.triggerRepaint();
    await map.once("idle");
    return places.map((place) => map.queryTerrainElevation(place));
  }, degrees);

  const heights = await exactHeights(connect(server, await descriptors()), points);
  assert.ok(Math.max(...heights) - Math.min(...heights) > 20, "the points must tell places apart");
  const worst = Math.max(...heights.map((height, n) => Math.abs(height - elevations[n])));
  t.diagnostic(`the worst difference is ${worst} m`);
  assert.ok(worst < 0.5, `${elevations} against ${heights}`);

  const pixel = await screenshot(page, "maplibre");
  const colors = new Set([100, 200, 300, 400, 500].map((x) => String(pixel(x, 300))));
  assert.ok(colors.size >= 4, "the relief is drawn");
});

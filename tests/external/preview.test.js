// A designer's session in the preview page, judged by what reaches the screen.

import assert from "node:assert/strict";
import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { openPage, run, scratch, screenshot, start, TERRAIN, WORLD } from "./harness.js";

/** The middle of the map on the screen, and a lattice of points round it that no card covers. */
const MIDDLE = [786, 400];
const POINTS = [-180, -120, -60, 0, 60].flatMap((dx) => [-20, 40, 100, 160, 220].map((dy) => [MIDDLE[0] + dx, MIDDLE[1] + dy]));

const isBlue = ([red, green, blue]) => blue > red + 20 && blue > green;
const alike = (a, b) => a.every((channel, n) => Math.abs(channel - b[n]) <= 6);

test("the preview page", async (t) => {
  const folder = await scratch(t);
  const [file, source] = [join(folder, "island.toml"), await readFile(WORLD, "utf8")];
  await writeFile(file, source);
  const url = await start(t, ["preview", file]);
  const page = await openPage(t);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security|WebGL: /.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));

  /** Does something that needs a new frame, and gives the screen once that is drawn. */
  const after = async (action, name) => {
    const framed = page.waitForResponse(`${url}/api/frame`);
    await action();
    await framed;
    await page.waitForSelector('#stage[aria-busy="false"]');
    return screenshot(page, name);
  };
  const click = (name) => page.getByRole("button", { name, exact: true }).click();
  const same = (a, b) => POINTS.every((point) => alike(a(...point), b(...point)));
  const blues = (pixel) => POINTS.filter((point) => isBlue(pixel(...point))).length;
  /** As editors do it: a new file takes the old one's name. */
  const save = (text) => writeFile(`${file}~`, text).then(() => rename(`${file}~`, file));

  const relief = await after(() => page.goto(`${url}/#scale=8`), "relief");

  await t.test("draws sea where the height is below zero, and land elsewhere", async () => {
    await run(TERRAIN, ["export", file, "--origin", "-1440,-1760", "--size", "13", "--spacing", "160", "-o", join(folder, "h.f32")]);
    const heights = new Float32Array(new Uint8Array(await readFile(join(folder, "h.f32"))).buffer);
    const seen = [...heights.entries()].filter(([, height]) => Math.abs(height) > 3).map(([n, height]) => {
      const pixel = relief(MIDDLE[0] - 180 + 20 * (n % 13), MIDDLE[1] + 220 - 20 * Math.floor(n / 13));
      assert.equal(isBlue(pixel), height < 0, `${pixel} at a height of ${height}`);
      return height < 0;
    });
    assert.equal(new Set(seen).size, 2, "both are in view");
  });

  await t.test("pans with the cursor, and its URL brings the view back", async () => {
    const panned = await after(async () => {
      await page.mouse.move(...MIDDLE);
      await page.mouse.down();
      await page.mouse.move(MIDDLE[0] + 90, MIDDLE[1] + 50, { steps: 3 });
      await page.mouse.up();
    });
    assert.ok(same(relief, (x, y) => panned(x + 90, y + 50)) && !same(relief, panned));
    await page.waitForURL(/#x=-720&y=400&scale=8$/);
    assert.ok(same(panned, await after(() => page.reload())));
    await after(() => page.goto(`${url}/#scale=8`));
  });

  await t.test("shows a field with blues below zero, and its value under the cursor", async () => {
    const pixel = await after(() => click("east"));
    assert.deepEqual([-200, -4, 4, 200].map((dx) => isBlue(pixel(MIDDLE[0] + dx, 400))), [true, true, false, false]);
    assert.match(await page.innerText("#legend"), /east[^]*below zero\s+(49|50)\.\d%/);
    assert.ok((await page.locator("#legend .histogram span").count()) > 50);
    await page.mouse.move(MIDDLE[0] + 25, MIDDLE[1] - 10);
    await page.getByText("x 200, y 80").waitFor();
    assert.match(await page.innerText("#probe"), /east\s+200\b[^]*moisture\s+-?0\.\d+/);
  });

  await t.test("draws a typed expression, and explains a wrong one", async () => {
    const pixel = await after(() => page.fill("#expression", "y - flood"), "expression");
    assert.deepEqual([396, 404].map((y) => isBlue(pixel(700, y))), [false, true]);
    await after(() => page.fill("#expression", "moistrue * 2"));
    assert.match(await page.innerText("#problems"), /moistrue[^]*moisture/);
  });

  await t.test("draws biomes and objects, and keeps their names as text", async () => {
    await after(() => click("Biomes"));
    const pixel = await after(() => page.uncheck("#shade"));
    for (const point of POINTS) assert.equal(pixel(...point)[2] > 127, isBlue(relief(...point)));
    assert.ok(POINTS.some((point) => alike(pixel(...point), [0, 255, 0])));
    const dotted = await after(() => page.check("#objects"), "biomes");
    const row = (screen) => Array.from({ length: 600 }, (_, n) => String(screen(350 + n, 450)));
    assert.notDeepEqual(row(dotted), row(pixel));
    assert.match(await page.innerText("#legend"), /<img src=x onerror=alert\(1\)>[^]*tree\s+\d,\d{3}/);
    assert.equal(await page.locator("main img").count(), 0);
    await after(() => page.goto(`${url}/#scale=8`));
  });

  await t.test("redraws for a slider and for a seed", async () => {
    const slider = page.getByRole("slider", { name: "flood" });
    assert.equal(blues(await after(() => slider.press("End"))), POINTS.length);
    await page.waitForURL(/params\.flood=500/);
    assert.ok(same(relief, await after(() => click("Reset"))));
    assert.ok(!same(relief, await after(() => page.fill("#seed", "another"))));
    assert.ok(same(relief, await after(() => page.fill("#seed", "7"))));
  });

  await t.test("keeps the last good map while the file is broken, and redraws when it is mended", async () => {
    const broken = await after(() => save(source.replace("220 * perlin", "220 * perlim")), "error");
    const line = source.split("\n").findIndex((text) => text.includes("perlin")) + 1;
    assert.match(await page.innerText("#problems"), new RegExp(`island\\.toml, line ${line},[^]*220 \\* perlim`));
    assert.equal(await page.innerText("#problems mark"), "perlim");
    assert.ok(same(relief, broken));
    const mended = await after(() => save(source.replace('"60 + 220', '"400 + 220')));
    assert.equal(await page.innerText("#problems"), "");
    assert.ok(blues(relief) > 0 && blues(mended) === 0);
    await after(() => save(source));
  });

  await t.test("shows the area in 3D, as a surface and as points", async () => {
    const lit = (pixel) => Array.from({ length: 300 }, (_, n) => pixel(640 + n, 420)).filter((rgb) => Math.max(...rgb) > 70).length;
    const surface = await after(() => click("3D"), "surface");
    assert.ok(lit(surface) > 280 && Math.max(...surface(320, 100)) < 70, "ground in the middle, and none in the corner");
    await page.mouse.move(...MIDDLE);
    await page.mouse.down();
    await page.mouse.move(MIDDLE[0] + 200, MIDDLE[1]);
    await page.mouse.up();
    await page.waitForURL(/yaw=50/);
    assert.ok(!same(surface, await screenshot(page)));
    await click("Points");
    await page.waitForURL(/mode=points/);
    const points = lit(await screenshot(page, "points"));
    assert.ok(points > 30 && points < 270, `${points} of 300 pixels are lit`);
  });

  await t.test("zooms from the whole world down to single samples", async () => {
    await after(() => page.goto(`${url}/#layer=field&field=east&shade=false`));
    assert.match(await page.innerText("#ruler"), /1 km/);
    await page.mouse.move(...MIDDLE);
    const pixel = await after(() => page.mouse.wheel(0, -5000), "samples");
    const colors = [-28, 0, 28, 36].map((dx) => String(pixel(MIDDLE[0] + dx, 400)));
    assert.deepEqual([new Set(colors.slice(0, 3)).size, new Set(colors).size], [1, 2], "a sample is 64 pixels wide");
  });

  await t.test("throws no error and loads nothing from elsewhere", () => assert.deepEqual(faults, []));
});

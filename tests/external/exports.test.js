// Each export, opened by a reader that shares no code with it, against the service's heights.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import validator from "gltf-validator";
import { PNG } from "pngjs";
import { FloatType, Raycaster, RedFormat, Vector3 } from "three";
import { EXRLoader } from "three/addons/loaders/EXRLoader.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

import { connect, exactHeights } from "./client.js";
import { descriptors, run, scratch, start, TERRAIN, WORLD } from "./harness.js";

const [WIDTH, HEIGHT, SPACING, ORIGIN] = [70, 301, 4, [-120, -400]];

/** Each gives the stored numbers, row-major from the south. */
const READERS = {
  f32: (bytes) => new Float32Array(bytes),
  r16: (bytes) => new Uint16Array(bytes),
  png16(bytes) {
    const { data, width, height, depth, color } = PNG.sync.read(Buffer.from(bytes), { skipRescale: true });
    assert.deepEqual([width, height, depth, color], [WIDTH, HEIGHT, 16, false]);
    return samples((i, j) => data[4 * ((HEIGHT - 1 - j) * WIDTH + i)]);
  },
  exr(bytes) {
    // As a texture, its rows come from the bottom.
    const { data, width, height } = new EXRLoader().setDataType(FloatType).setOutputFormat(RedFormat).parse(bytes);
    assert.deepEqual([width, height], [WIDTH, HEIGHT]);
    return data;
  },
  async glb(bytes) {
    const { position } = (await openMesh(bytes)).geometry.attributes;
    return samples((i, j) => {
      const vertex = j * WIDTH + i;
      assert.deepEqual([position.getX(vertex), position.getZ(vertex)], [i * SPACING, 0 - j * SPACING]);
      return position.getY(vertex);
    });
  },
};

function samples(at) {
  return Array.from({ length: WIDTH * HEIGHT }, (_, n) => at(n % WIDTH, Math.floor(n / WIDTH)));
}

async function openMesh(bytes) {
  const { issues } = await validator.validateBytes(new Uint8Array(bytes));
  assert.deepEqual([issues.numErrors, issues.numWarnings], [0, 0], JSON.stringify(issues.messages));
  return (await new GLTFLoader().parseAsync(bytes, "")).scene.children[0];
}

test("exports", async (t) => {
  const folder = await scratch(t);
  const server = await start(t, ["serve", WORLD]);
  const client = connect(server, await descriptors());
  const heights = await exactHeights(client, samples((i, j) => [ORIGIN[0] + i * SPACING, ORIGIN[1] + j * SPACING]));

  for (const [format, read] of Object.entries(READERS)) {
    await t.test(`${format} has the right heights`, async () => {
      const file = join(folder, format);
      const area = ["--origin", ORIGIN.join(), "--size", `${WIDTH},${HEIGHT}`, "--spacing", String(SPACING)];
      await run(TERRAIN, ["export", WORLD, "--format", format, ...area, "-o", file]);
      const { offset, scale } = JSON.parse(await readFile(`${file}.json`, "utf8"));
      const stored = await read(new Uint8Array(await readFile(file)).buffer);
      assert.equal(stored.length, heights.length);
      const worst = heights.reduce((worst, height, n) => Math.max(worst, Math.abs(offset + scale * stored[n] - height)), 0);
      assert.ok(worst <= (format.endsWith("16") ? 0.5001 * (800 / 65535) : 0), `off by ${worst} m`);
    });
  }

  await t.test("a served glb is valid, faces up, and is the ground that queries use", async () => {
    const mesh = await openMesh(await (await fetch(`${server}/v1/worlds/world/tiles/0/-1/2.glb`)).arrayBuffer());
    for (const [x, y] of [[10.25, 200.75], [133.9, 7.1]]) {
      // Only front faces are hit.
      const [hit] = new Raycaster(new Vector3(x, 1000, -y), new Vector3(0, -1, 0)).intersectObject(mesh);
      const [height] = (await client.sampleHeights({ x: [x - 256], y: [y + 512] })).heights;
      assert.ok(Math.abs(hit.point.y - height) < 1e-4, `${hit.point.y} against ${height}`);
      assert.ok(hit.normal.angleTo(hit.face.normal) < 0.01, "the normals match the slope");
    }
  });
});

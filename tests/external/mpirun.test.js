// A bake under a real MPI launcher.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { run, scratch, TERRAIN, WORLD } from "./harness.js";

test("mpirun -n 2 bakes the same bytes as one process", async (t) => {
  const folder = await scratch(t);
  const what = ["--area", "-600,-300,500,300", "--lods", "0-2", "--formats", "f32,packed,pb", "--maps", "relief,biomes"];
  const bake = (name) => ["bake", WORLD, ...what, "-o", join(folder, name)];
  const asRoot = process.getuid?.() === 0 ? ["--allow-run-as-root"] : [];

  const alone = await run(TERRAIN, bake("alone"));
  const ranks = await run("mpirun", [...asRoot, "--oversubscribe", "-n", "2", TERRAIN, ...bake("ranks")]);

  const written = ({ stdout }) => [...stdout.matchAll(/wrote (\d+) files/g)].map((match) => Number(match[1])).sort();
  const [total] = written(alone);
  assert.ok(total > 100);
  assert.deepEqual(written(ranks), [Math.floor(total / 2), Math.ceil(total / 2)].sort());
  await run("diff", ["-r", join(folder, "alone"), join(folder, "ranks")]);
});

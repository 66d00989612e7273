// A real gRPC-Web client, in a real browser, on another origin.

import assert from "node:assert/strict";
import { test } from "node:test";

import { descriptors, HERE, openPage, serveFiles, start, WORLD } from "./harness.js";

test("a gRPC-Web client", async (t) => {
  const [allowed, stranger] = [await serveFiles(t, HERE), await serveFiles(t, HERE)];
  const server = await start(t, ["serve", WORLD, "--cors-origin", allowed]);
  const page = await openPage(t);
  const schema = [...(await descriptors())];
  const clientOn = async (origin) => {
    await page.goto(`${origin}/client.html`);
    return page.evaluateHandle(async (args) => (await import("./client.js")).connect(...args), [server, schema]);
  };
  const client = await clientOn(allowed);

  await t.test("gets the tile that the HTTP API gives", async () => {
    const tile = await client.evaluate(async (client) => {
      const { tile } = await client.getTile({ key: { x: -3, y: 2, lod: 1 } });
      return { size: tile.size, heights: tile.heights, fingerprint: tile.fingerprint };
    });
    const file = await page.evaluate(async (url) => {
      const response = await fetch(url);
      const heights = new Uint8Array(await response.arrayBuffer());
      const { headers } = response;
      return { size: Number(headers.get("terrain-size")), heights, fingerprint: headers.get("terrain-fingerprint") };
    }, `${server}/v1/worlds/world/tiles/1/-3/2.f32`);
    assert.equal(tile.heights.length, 257 * 257 * 4);
    assert.deepEqual(tile, file);
  });

  await t.test("gets a stream, in order", async () => {
    const keys = [5, -1, 0, 9].map((x) => ({ x, y: 4, lod: 0 }));
    const streamed = await client.evaluate(async (client, keys) => {
      const tiles = [];
      for await (const { tile } of client.streamTiles({ keys })) tiles.push([tile.key.x, tile.heights.length]);
      return tiles;
    }, keys);
    assert.deepEqual(streamed, keys.map((key) => [key.x, 257 * 257 * 4]));
  });

  await t.test("reads an error's status and the field at fault", async () => {
    const message = await client.evaluate((client) => client.getWorld({ world: { name: "nope" } }).catch((error) => error.message));
    assert.match(message, /^\[not_found\] world\.name/);
  });

  await t.test("is shut out on an origin that the operator did not name", async () => {
    const outsider = await clientOn(stranger);
    assert.match(await outsider.evaluate((client) => client.listWorlds({}).catch((error) => error.message)), /Failed to fetch/);
  });
});

// Runs the binary, a browser and a file server for a test, and clears them away after it.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, extname, join } from "node:path";
import { existsSync } from "node:fs";
import { promisify } from "node:util";

import { chromium } from "playwright-core";
import { PNG } from "pngjs";

/** @import {TestContext} from "node:test" */
/** @import {Page} from "playwright-core" */

export const HERE = import.meta.dirname;
export const ROOT = join(HERE, "../..");
export const TERRAIN = process.env.TERRAIN ?? join(ROOT, "target/debug/terrain");
export const WORLD = join(HERE, "world.toml");
export const run = promisify(execFile);

const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".mjs": "text/javascript" };

/** @param {TestContext} t */
export async function scratch(t) {
  const folder = await mkdtemp(join(tmpdir(), "terrain-"));
  t.after(() => rm(folder, { recursive: true }));
  return folder;
}

/**
 * Starts `terrain serve` or `terrain preview` on a free port, and gives its URL.
 * @param {TestContext} t
 * @param {string[]} args
 * @returns {Promise<string>}
 */
export function start(t, args) {
  const child = spawn(TERRAIN, [...args, "--listen", "127.0.0.1:0"]);
  t.after(() => child.kill("SIGKILL"));
  return new Promise((resolve, reject) => {
    let log = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        const address = /listening on ([\d.:]+)\s/.exec((log += text))?.[1];
        if (address) resolve(`http://${address}`);
      });
    }
    child.on("error", reject).on("exit", () => reject(new Error(log)));
  });
}

/**
 * Serves a folder, with this folder's packages as its node_modules, and gives its URL.
 * @param {TestContext} t
 * @param {string} folder
 */
export async function serveFiles(t, folder) {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const body = await readFile(join(pathname.startsWith("/node_modules/") ? HERE : folder, pathname)).catch(() => null);
    response.writeHead(body ? 200 : 404, { "content-type": TYPES[extname(pathname)] ?? "text/plain" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * A page in the Chromium that CHROMIUM names, or else the one on the PATH. WebGL runs in software.
 * @param {TestContext} t
 */
export async function openPage(t, viewport = { width: 1280, height: 800 }) {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  const browser = await chromium.launch({ executablePath, args: ["--enable-unsafe-swiftshader", "--disable-quic"] });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport });
  page.setDefaultTimeout(60_000);
  return page;
}

/**
 * What is on the screen. With SCREENSHOTS set to a folder, it is also kept there.
 * @param {Page} page
 * @param {string} [name]
 */
export async function screenshot(page, name) {
  const path = name && process.env.SCREENSHOTS && join(process.env.SCREENSHOTS, `${name}.png`);
  const { data, width } = PNG.sync.read(await page.screenshot(path ? { path } : {}));
  return (/** @type {number} */ x, /** @type {number} */ y) => [...data.subarray(4 * (y * width + x)).subarray(0, 3)];
}

/**
 * The API's descriptors, as buf compiles them.
 * @returns {Promise<Buffer>}
 */
export async function descriptors() {
  const buf = join(HERE, "node_modules/.bin/buf");
  return (await run(buf, ["build", "-o", "-"], { cwd: ROOT, encoding: "buffer" })).stdout;
}

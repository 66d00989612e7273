// Keeps the picture up with the view: one request at a time, the latest wins, and a slow world is
// drawn coarsely while the designer's hand is still moving.

/** @import {Frame, FrameRequest, Problem} from "./api.js" */
import { fetchFrame, Refusal } from "./api.js";
import { clamp, pause } from "./dom.js";

/** A frame that takes longer than this many milliseconds gets a coarse one first. */
const PATIENCE = 70;

/**
 * @typedef {object} Client
 * @property {(coarser: number) => FrameRequest} plan
 * @property {(frame: Frame, final: boolean) => void} show
 * @property {(problems: Problem[]) => void} refuse
 * @property {(busy: boolean) => void} busy
 */

export class Frames {
  #client;
  #running = false;
  #changed = false;
  /** The request behind the picture on show, as JSON. */
  #shown = "";
  /** Counts the world's versions, so that a frame of an old one is never taken for current. */
  #version = 0;
  #milliseconds = 2 * PATIENCE;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  /** Call it when the world has changed. */
  invalidate() {
    this.#version += 1;
  }

  /** Call it when the view may have changed. */
  async update() {
    this.#changed = true;
    if (this.#running) return;
    this.#running = true;
    this.#client.busy(true);
    while (this.#changed) {
      this.#changed = false;
      try {
        await this.#catchUp();
      } catch (error) {
        this.#shown = "";
        this.#client.refuse(error instanceof Refusal ? error.problems : [{ message: String(error) }]);
      }
    }
    this.#running = false;
    this.#client.busy(false);
  }

  async #catchUp() {
    const request = this.#client.plan(0);
    const key = JSON.stringify([this.#version, request]);
    if (key === this.#shown) return;
    const large = request.size[0] * request.size[1] > 100_000;
    if (large && this.#milliseconds > PATIENCE) {
      // Each level coarser has a quarter of the samples.
      const coarser = clamp(Math.ceil(Math.log2(this.#milliseconds / PATIENCE) / 2), 1, 3);
      this.#shown = "";
      this.#client.show(await fetchFrame(this.#client.plan(coarser)), false);
      if (!this.#changed) await pause(PATIENCE);
      if (this.#changed) return;
    }
    const started = performance.now();
    const frame = await fetchFrame(request);
    this.#milliseconds = performance.now() - started;
    this.#shown = key;
    this.#client.show(frame, true);
  }
}

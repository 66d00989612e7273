// The values at the sample under the cursor.

/** @import {Reading, World} from "./api.js" */
/** @import {View} from "./view.js" */
import { fetchReading } from "./api.js";
import { entry, find, make, rounded } from "./dom.js";

export class Probe {
  #card = find("probe", HTMLElement);
  /** @type {{view: View, world: World, position: number[]} | null} */
  #wanted = null;
  #running = false;

  /**
   * One request runs at a time, and the latest position wins.
   * @param {View} view
   * @param {World} world
   * @param {number[] | null} point Pixels from the middle of the map; null once the cursor has left.
   */
  async move(view, world, point) {
    const metres = point && [view.x + point[0] * view.scale, view.y - point[1] * view.scale];
    const position = metres?.map((along) => Math.round(along / world.spacing) * world.spacing);
    this.#wanted = position ? { view, world, position } : null;
    if (this.#running) return;
    this.#running = true;
    let asked = null;
    while (this.#wanted && this.#wanted !== asked) {
      asked = this.#wanted;
      // Whatever makes this fail makes the frame fail too, which says why.
      const reading = await fetchReading(asked.view.settings(), asked.position).catch(() => null);
      if (reading) this.#show(reading, asked);
      this.#card.hidden = !reading;
    }
    if (!this.#wanted) this.#card.hidden = true;
    this.#running = false;
  }

  /**
   * @param {Reading} reading
   * @param {{view: View, world: World, position: number[]}} asked
   */
  #show(reading, { view, world, position }) {
    const shown = view.layer === "field" ? view.field : "height";
    const fields = reading.fields.toSorted((a, b) => Number(b[0] === shown) - Number(a[0] === shown));
    if (view.layer === "expression") fields.unshift(["expression", reading.expression]);
    const rows = fields.map(([name, value]) => entry(name, value === null ? "not finite" : rounded(value, 6)));
    rows[0].classList.add("current");
    const biome = reading.biome === null ? undefined : world.biomes[reading.biome];
    if (biome) rows.splice(1, 0, entry(biome.name, "biome", biome.color));
    this.#card.replaceChildren(make("h3", {}, `x ${rounded(position[0], 12)}, y ${rounded(position[1], 12)}`), ...rows);
  }
}

// The side panel and the toolbar. Inputs edit the view, and `sync` makes them show it.

/** @import {Param, World} from "./api.js" */
/** @import {View} from "./view.js" */
import { find, make } from "./dom.js";
import { MODES } from "./view.js";

/** Typing is given this many milliseconds to go on before it is drawn. */
const TYPING = 300;

/** @typedef {(change: (view: View) => void) => void} Edit */

const button = (/** @type {string} */ id) => find(id, HTMLButtonElement);
const input = (/** @type {string} */ id) => find(id, HTMLInputElement);

export class Controls {
  #edit;
  #expression = find("expression", HTMLTextAreaElement);
  /** @type {Map<string, HTMLButtonElement>} */
  #fields = new Map();
  /** @type {{param: Param, row: HTMLElement, inputs: HTMLInputElement[]}[]} */
  #sliders = [];

  /** @param {Edit} edit */
  constructor(edit) {
    this.#edit = edit;
    button("relief").onclick = () => edit((view) => view.show("relief"));
    button("biomes").onclick = () => edit((view) => view.show("biomes"));
    button("reset").onclick = () => edit((view) => view.params.clear());
    button("shuffle").onclick = () => edit((view) => (view.seed = randomSeed()));
    button("home").onclick = () => edit((view) => Object.assign(view, { x: 0, y: 0, scale: 0 }));
    button("zoom-in").onclick = () => edit((view) => (view.scale /= 2));
    button("zoom-out").onclick = () => edit((view) => (view.scale *= 2));
    for (const mode of MODES) button(`mode-${mode}`).onclick = () => edit((view) => (view.mode = mode));
    input("shade").onchange = () => edit((view) => (view.shade = input("shade").checked));
    input("objects").onchange = () => edit((view) => (view.objects = input("objects").checked));
    input("lift").oninput = () => edit((view) => (view.lift = input("lift").valueAsNumber));
    input("filter").oninput = () => this.#filter();
    onTyped(input("seed"), (text) => edit((view) => (view.seed = text)));
    const showExpression = (/** @type {string} */ text) =>
      edit((view) => {
        view.expression = text;
        if (text.trim() !== "") view.show("expression");
      });
    onTyped(this.#expression, showExpression);
    this.#expression.onclick = () => showExpression(this.#expression.value);
  }

  /** @param {World} world */
  build(world) {
    document.title = `${world.name} · terrain preview`;
    find("name", HTMLElement).textContent = world.name;
    input("seed").placeholder = world.seed;
    button("biomes").disabled = world.biomes.length === 0;
    input("objects").disabled = world.object_kinds.length === 0;
    this.#fields = new Map(world.fields.map((name) => [name, this.#fieldButton(name)]));
    find("fields", HTMLElement).replaceChildren(...this.#fields.values());
    this.#filter();
    const settable = world.params.filter((param) => param.min < param.max);
    this.#sliders = settable.map((param) => this.#slider(param));
    find("params", HTMLElement).replaceChildren(...this.#sliders.map((slider) => slider.row));
    find("params-section", HTMLElement).hidden = settable.length === 0;
  }

  /** @param {View} view */
  sync(view) {
    press(button("relief"), view.layer === "relief");
    press(button("biomes"), view.layer === "biomes");
    for (const mode of MODES) press(button(`mode-${mode}`), view.mode === mode);
    for (const [name, field] of this.#fields) press(field, view.layer === "field" && view.field === name);
    this.#expression.classList.toggle("active", view.layer === "expression");
    input("shade").checked = view.shade;
    input("objects").checked = view.objects;
    button("reset").hidden = view.params.size === 0;
    fill(this.#expression, view.expression);
    fill(input("seed"), view.seed);
    fill(input("lift"), view.lift);
    find("lift-value", HTMLElement).textContent = `${view.lift.toFixed(1)}×`;
    find("lift-control", HTMLElement).hidden = view.mode === "map";
    for (const { param, row, inputs } of this.#sliders) {
      row.classList.toggle("changed", view.params.has(param.name));
      for (const each of inputs) fill(each, view.params.get(param.name) ?? param.value);
    }
  }

  /** @param {string} name */
  #fieldButton(name) {
    const onclick = () =>
      this.#edit((view) => {
        view.field = name;
        view.show("field");
      });
    return make("button", { onclick }, name);
  }

  #filter() {
    const wanted = input("filter").value.toLowerCase();
    for (const [name, field] of this.#fields) field.hidden = !name.toLowerCase().includes(wanted);
  }

  /** @param {Param} param */
  #slider(param) {
    const { name } = param;
    const limits = { min: String(param.min), max: String(param.max) };
    const inputs = [
      { type: "number", step: "any", ariaLabel: `${name} value` },
      { type: "range", step: String(stepOf(param)), ariaLabel: name },
    ].map((kind) => make("input", { ...limits, ...kind }));
    for (const each of inputs) {
      each.oninput = () => {
        if (Number.isFinite(each.valueAsNumber)) this.#edit((view) => view.params.set(name, each.valueAsNumber));
      };
      // Shows the value in use, which may have been clamped.
      each.onblur = () => this.#edit(() => {});
    }
    return { param, inputs, row: make("div", { className: "param" }, make("span", { title: name }, name), ...inputs) };
  }
}

/**
 * Whole steps for what looks like a count, such as octaves. Otherwise a hundred or more round ones.
 * @param {Param} param
 */
function stepOf({ min, max, value }) {
  const counts = [min, max, value].every(Number.isInteger) && min >= 1 && max - min >= 4 && max <= 32;
  return counts || max === min ? 1 : 10 ** Math.floor(Math.log10((max - min) / 100));
}

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} box
 * @param {(text: string) => void} apply
 */
function onTyped(box, apply) {
  let timer = 0;
  const flush = () => {
    clearTimeout(timer);
    timer = 0;
    apply(box.value);
  };
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = window.setTimeout(flush, TYPING);
  });
  box.addEventListener("blur", () => timer && flush());
}

/**
 * Sets an input, unless someone is typing in it.
 * @param {HTMLInputElement | HTMLTextAreaElement} box
 * @param {string | number} value
 */
function fill(box, value) {
  if (box !== document.activeElement) box.value = String(value);
}

/**
 * @param {HTMLButtonElement} toggle
 * @param {boolean} pressed
 */
function press(toggle, pressed) {
  toggle.ariaPressed = String(pressed);
}

/** One that can be pasted into the world file, and is too long to guess. */
function randomSeed() {
  return String(crypto.getRandomValues(new BigUint64Array(1))[0] >> 1n);
}

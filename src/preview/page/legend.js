// The key to the picture: a histogram over the colour scale, or each biome's share; then the objects.

/** @import {Frame, Scale, Shares} from "./api.js" */
import { entry, find, make, rounded, styled } from "./dom.js";

/** @param {Frame} frame */
export function showLegend({ legend, markers, request }) {
  const { layer, settings, spacing } = request;
  const title = settings.expression ?? (typeof layer === "object" ? layer.field : layer === "relief" ? "height" : layer);
  const objects = markers.map((kind) => entry(kind.name, kind.count?.toLocaleString("en") ?? "zoom in", kind.color));
  const card = find("legend", HTMLElement);
  card.replaceChildren(
    make("h3", {}, title),
    ...(legend.kind === "scale" ? scale(legend) : shares(legend)),
    entry("sample spacing", `${rounded(spacing, 7)} m`),
    ...(objects.length > 0 ? [make("h3", {}, "objects"), ...objects] : []),
  );
  card.hidden = false;
}

/** @param {Scale} legend */
function scale({ bins, min, max, mean, below_zero: belowZero }) {
  const tallest = Math.max(...bins.map((bin) => bin.count));
  // By the square root, so that rare values show beside a common one.
  const bars = bins.map((bin) => styled({ background: bin.color, height: `${100 * Math.sqrt(bin.count / tallest)}%` }));
  const ticks = [min, max].map((end) => make("span", {}, rounded(end)));
  const zero = -min / (max - min);
  if (zero > 0 && zero < 1) bars.push(styled({ left: `${100 * zero}%` }, "zero"));
  if (zero > 0.22 && zero < 0.78) ticks.push(styled({ left: `${100 * zero}%` }, "zero", "0"));
  return [
    make("div", { className: "histogram" }, ...bars),
    make("div", { className: "ramp" }, ...bins.map((bin) => styled({ background: bin.color }))),
    make("div", { className: "ticks" }, ...ticks),
    entry("mean", rounded(mean)),
    entry("below zero", percent(belowZero)),
  ];
}

/** @param {Shares} legend */
function shares({ biomes }) {
  const total = biomes.reduce((sum, biome) => sum + biome.count, 0);
  const present = biomes.filter((biome) => biome.count > 0).sort((a, b) => b.count - a.count);
  const parts = present.map((biome) => styled({ background: biome.color, flex: String(biome.count) }));
  return [
    make("div", { className: "ramp shares" }, ...parts),
    ...present.map((biome) => entry(biome.name, percent(biome.count / total), biome.color)),
  ];
}

/** @param {number} part */
function percent(part) {
  return `${(100 * part).toFixed(1)}%`;
}

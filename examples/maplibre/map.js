// A world as 3D terrain: heights from the terrarium layer, draped with the relief layer.

import { Map as MapView, MercatorCoordinate, NavigationControl } from "maplibre-gl";

/** Metres round Web Mercator's equator. One of them is one metre of the world. */
const EQUATOR = 2 * Math.PI * 6378137;

const query = new URLSearchParams(location.search);
const server = query.get("server") ?? "http://127.0.0.1:50051";
const layers = `${server}/v1/worlds/${encodeURIComponent(query.get("world") ?? "hills")}/map`;
const readout = /** @type {HTMLElement} */ (document.getElementById("readout"));

export const map = new MapView({
  container: "map",
  center: [0, 0],
  zoom: 13,
  pitch: 62,
  maxPitch: 80,
  hash: true,
  attributionControl: false,
  style: {
    version: 8,
    sources: {
      heights: { type: "raster-dem", url: `${layers}/terrarium.json`, encoding: "terrarium", tileSize: 256 },
      relief: { type: "raster", url: `${layers}/relief.json`, tileSize: 256 },
    },
    layers: [{ id: "relief", type: "raster", source: "relief" }],
    terrain: { source: "heights" },
    sky: { "sky-color": "#79b4ee", "horizon-color": "#e4eef7" },
  },
});
map.addControl(new NavigationControl({ visualizePitch: true }));

map.on("mousemove", ({ lngLat }) => {
  const point = MercatorCoordinate.fromLngLat(lngLat);
  const [x, y] = [(point.x - 0.5) * EQUATOR, (0.5 - point.y) * EQUATOR];
  const height = map.queryTerrainElevation(lngLat) ?? Number.NaN;
  readout.textContent = `x ${x.toFixed(0)}, y ${y.toFixed(0)}, height ${height.toFixed(1)} m`;
});
map.on("error", ({ error }) => {
  readout.textContent = `${error.message}. Is the server running with --cors-origin ${location.origin}?`;
});

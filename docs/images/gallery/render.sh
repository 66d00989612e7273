#!/bin/bash
# Draws the gallery. Needs ImageMagick, and `terrain` on the PATH or named by TERRAIN.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# Draws at twice the size and shrinks, which smooths the borders between biomes.
draw() {
  local name=$1 world=$2 centre=$3 spacing=$4
  "${TERRAIN:-terrain}" render "../../../worlds/$world.toml" -o "$scratch/$name.png" --biomes --size 1280,1280 \
    --centre "$centre" --spacing "$spacing" >/dev/null
  convert "$scratch/$name.png" -resize 50% -strip -quality 82 "$name.jpg"
}

draw continents continents 0,0 26
draw continents-close continents -2300,-1200 5
draw hills hills 0,0 3
draw valleys valleys 0,0 0.7
draw volcanic volcanic 1100,900 3.5
draw climate climate 0,0 11

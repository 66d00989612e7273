#!/usr/bin/env bash
# Times `terrain export` in each format against the engine alone, on one thread and to a null device.
# Usage: benches/export.sh WORLD [SIDE] [FORMAT]...   Needs GNU time, jq and a release build.
set -euo pipefail
terrain=${TERRAIN:-target/release/terrain}
world=$1 side=${2:-16385}
formats=("${@:3}")
((${#formats[@]})) || formats=(f32 r16 png16 exr)

engine=$("$terrain" bench "$world" --json | jq ".ns_per_sample * $side * $side / 1e9 + .load_ms / 1e3")
printf 'engine %6.3f s\n' "$engine"
for format in "${formats[@]}"; do
  read -r nanoseconds kib < <(
    for _ in 1 2 3; do
      start=$(date +%s%N)
      peak=$(env time -f %M "$terrain" export "$world" --threads 1 --size "$side" --format "$format" \
        -o /dev/null 2>&1 | tail -1)
      echo "$(($(date +%s%N) - start)) $peak"
    done | sort -n | sed -n 2p
  )
  awk -v format="$format" -v seconds="${nanoseconds}e-9" -v engine="$engine" -v kib="$kib" \
    'BEGIN { printf "%-6s %6.3f s %6.2f x engine %4d MiB\n", format, seconds, seconds / engine, kib / 1024 }'
done

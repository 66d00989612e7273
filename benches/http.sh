#!/usr/bin/env bash
# Prints the server's CPU time for each HTTP route, uncached and cached. The server has one core, and
# h2load the other. Usage: benches/http.sh WORLD   Needs Linux, h2load, curl and a release build.
set -euo pipefail
terrain=${TERRAIN:-target/release/terrain}
work=$(mktemp -d)
taskset -c 0 "$terrain" serve "$1" --listen 127.0.0.1:0 --cache-size 128MiB >"$work/log" 2>&1 &
server=$!
trap 'kill $server; rm -r "$work"' EXIT
until address=$(grep -oP 'listening on \K[\d.:]+' "$work/log"); do
  kill -0 $server
  sleep 0.1
done
base=http://$address/v1/worlds/$(basename "$1" .toml)

cpu_nanoseconds() { awk '{ sum += $1 } END { printf "%.0f", sum }' /proc/$server/task/*/schedstat; }

# Microseconds a request, for this many requests from the list of URLs.
measure() {
  local before
  before=$(cpu_nanoseconds)
  taskset -c 1 h2load -n "$1" -c 1 -m 4 -i "$work/urls" | grep "status codes: $1 2xx" >/dev/null || exit 1
  echo $((($(cpu_nanoseconds) - before) / $1 / 1000))
}

# Each route has tiles of its own round the origin, so that none finds another's heights in the cache.
printf '%-16s %12s %10s %9s\n' route 'uncached us' 'cached us' bytes
row=-60
for route in warm-up.f32 tiles.{f32,r16,packed,pb,glb} {terrarium,relief,biomes}.png; do
  for ((n = 0; n < 480; n++)); do
    x=$((n % 40 - 20)) y=$((row + n / 40))
    case $route in
      *.png) echo "$base/map/${route%.png}/17/$((65536 + x))/$((65536 + y - row - 6)).png" ;;
      *) echo "$base/tiles/0/$x/$y.${route#*.}" ;;
    esac
  done >"$work/urls"
  row=$((row + 12))
  uncached=$(measure 480)
  sed -i '261!d' "$work/urls"
  bytes=$(curl -fsS "$(<"$work/urls")" | wc -c)
  cached=$(measure 1000)
  [[ $route == warm-up.* ]] || printf '%-16s %12d %10d %9d\n' "$route" "$uncached" "$cached" "$bytes"
done
echo "$base" >"$work/urls"
printf '%-16s %12s %10d %9d\n' world.json - "$(measure 5000)" "$(curl -fsS "$base" | wc -c)"

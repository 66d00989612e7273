# Prometheus alert rules, for replicas scraped under the job name "terrain".
groups:
  - name: terrain
    rules:
      - alert: TerrainDown
        expr: absent(up{job="terrain"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No replica answers scrapes.
      - alert: TerrainOverloaded
        expr: sum by (job) (rate(terrain_refusals_total[5m])) / sum by (job) (rate(terrain_calls_total[5m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of calls are refused. terrain_refusals_total says what ran out.
      - alert: TerrainQueueing
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(terrain_queue_wait_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Work waits over 250 ms for a thread. Add replicas before it is refused.
      - alert: TerrainCacheTooSmall
        expr: >-
          terrain_cache_bytes > 0.9 * terrain_cache_capacity_bytes
          and rate(terrain_cache_misses_total[15m]) > 4 * rate(terrain_cache_hits_total[15m])
          and rate(terrain_cache_misses_total[15m]) > 100
        for: 30m
        labels: { severity: info }
        annotations:
          summary: A full cache misses four times in five. Raise its size, or route by terrain-region.
      - alert: TerrainWorldBroken
        expr: terrain_broken_worlds > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A world file failed to reload. The old world is served, but a restart would fail.
      - alert: TerrainReloadFailed
        expr: increase(terrain_reloads_total{result="failed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A world, token file or certificate failed to reload. Its old contents are in use.
      - alert: TerrainPanics
        expr: increase(terrain_panics_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A call failed on a bug. The replica's log has the place.

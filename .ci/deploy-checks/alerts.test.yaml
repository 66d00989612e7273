rule_files: [../../deploy/alerts.yaml]
tests:
  - name: a healthy replica raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="terrain"}', values: 1x60 }
      - { series: 'terrain_calls_total{job="terrain",status="OK"}', values: 0+60000x60 }
      - { series: 'terrain_refusals_total{job="terrain"}', values: 0+60x60 }
      - { series: 'terrain_queue_wait_seconds_bucket{le="0.1"}', values: 0+600x60 }
      - { series: 'terrain_queue_wait_seconds_bucket{le="+Inf"}', values: 0+600x60 }
      - { series: terrain_cache_bytes, values: 100x60 }
      - { series: terrain_cache_capacity_bytes, values: 100x60 }
      - { series: terrain_cache_hits_total, values: 0+60000x60 }
      - { series: terrain_cache_misses_total, values: 0+60000x60 }
      - { series: terrain_broken_worlds, values: 0x60 }
      - { series: terrain_panics_total, values: 3x60 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 1h, exp_samples: [] }
  - name: a sick one raises every alert
    interval: 1m
    input_series:
      - { series: 'up{job="terrain"}', values: 0x60 }
      - { series: 'terrain_calls_total{job="terrain",status="OK"}', values: 0+60000x60 }
      - { series: 'terrain_refusals_total{job="terrain"}', values: 0+6000x60 }
      - { series: 'terrain_queue_wait_seconds_bucket{le="0.1"}', values: 0x60 }
      - { series: 'terrain_queue_wait_seconds_bucket{le="0.8"}', values: 0+600x60 }
      - { series: 'terrain_queue_wait_seconds_bucket{le="+Inf"}', values: 0+600x60 }
      - { series: terrain_cache_bytes, values: 100x60 }
      - { series: terrain_cache_capacity_bytes, values: 100x60 }
      - { series: terrain_cache_hits_total, values: 0+600x60 }
      - { series: terrain_cache_misses_total, values: 0+60000x60 }
      - { series: terrain_broken_worlds, values: 1x60 }
      - { series: terrain_panics_total, values: 0+1x60 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{ labels: "{}", value: 6 }]

description: Synthetic readings from four stations, with spikes, sentinels and a stuck sensor.
params:
  run_date: "2026-03-01"                # There are files up to 2026-03-03. A real feed leaves this out.
source: ../data/feeds/weather_${run_date:%Y%m%d}.csv
key: [station, observed_at]
series: {time: observed_at, by: station}
columns:
  "sensor_*": {missing: [-999]}
steps:
  - check:
      columns:
        wind_speed: {between: [0, 120], stuck_after: 6}
      on_fail: blank
      at_most: 3%
  - impute:
      <numeric>: [interpolate, {method: median, by: station}]
output: ../out/weather/${run_date}.parquet
runs: ../runs

# Synthetic data: two weeks of hourly rentals at two stations. See data/README.md.
description: Hourly bike rentals (synthetic).
source: ../data/bike_rentals.csv
key: [station, time]

columns:
  humidity: {min: 0, max: 100, missing: [-999]}

steps:
  # Drops wind_gust and promotion, two of the ten columns.
  - drop_columns: {missing_above: 40%}

  # The count is what we want to study, so it is never guessed.
  - drop_rows: {missing_in: [rentals]}

  - impute:
      sensors:
        - {method: interpolate, columns: [temperature, humidity], order_by: time, by: station, max_gap: 3}
        - {method: median, by: station}
      weather:
        - {method: forward, order_by: time, by: station}
        - mode
      wind_speed: mean

  - check:
      columns:
        temperature: {between: [-20, 45], filled_at_most: 15%}

indicators: true
output: ../out/bike_rentals.parquet
runs: ../runs

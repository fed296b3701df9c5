# Regression and trees: a model for each column, from the others. The data is synthetic.
source: ../data/bike_rentals.csv

columns:
  humidity: {min: 0, max: 100, missing: [-999]}
  rentals: {predictor: false} # What we will later predict must not leak into the fills.

steps:
  - impute:
      humidity: linear
      sensors: {method: forest, columns: [temperature, weather]}
      wind_speed: boost
      "*": keep

output: ../out/bike_regression.parquet
runs: ../runs

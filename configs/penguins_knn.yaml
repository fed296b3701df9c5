# Nearest neighbours: each gap is filled from the five most similar birds.
source: ../data/penguins.csv

columns:
  year: {predictor: false}

steps:
  - impute:
      "*":
        method: knn
        k: 5
        weights: distance # Nearer donors count for more.
        column_weights: {species: 3}

indicators: true
output: ../out/penguins_knn.csv
runs: ../runs

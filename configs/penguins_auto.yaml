# Let Gapwright choose: the run shows each column's blend and its estimated error.
source: ../data/penguins.csv

steps:
  - impute:
      "*": auto

output: ../out/penguins_auto.csv
runs: ../runs

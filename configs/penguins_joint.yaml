# Joint models: one description of all the columns at once.
source: ../data/penguins.csv

steps:
  - impute:
      bill: {method: em, columns: [bill_length_mm, bill_depth_mm]}
      size: {method: svd, columns: [flipper_length_mm, body_mass_g], rank: 2, shrinkage: 1}
      sex: mixture

output: ../out/penguins_joint.csv
runs: ../runs

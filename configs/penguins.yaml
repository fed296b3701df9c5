# The Palmer penguins: 344 birds, two of them never measured and eleven not sexed.
description: Body measurements of three penguin species near Palmer Station, Antarctica.
source: ../data/penguins.csv

steps:
  # Refuse a bad delivery before anything is filled.
  - check:
      rows: {min: 300}
      columns:
        "*": {missing_at_most: 10%}

  - impute:
      sex: {method: sample, by: species}
      <numeric>: {method: median, by: [species, sex]}

  - check:
      columns:
        sex: {in: [female, male]}
        body_mass_g: {between: [2500, 6500]}

output: ../out/penguins.csv
runs: ../runs

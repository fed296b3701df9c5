# Multiple imputation: twenty plausible tables, to analyse in turn and combine with gapwright.pool.
source: ../data/penguins.csv
imputations: 20

steps:
  - impute:
      "*": mice
  - check:
      columns:
        body_mass_g: {between: [2500, 6500]}

output: ../out/penguins_multiple.csv
runs: ../runs

source: ${run_date}.csv
key: order_id
steps:
  - check: {missing_drift: {above: 10%}, same_columns: true}
  - drop_columns: {missing_above: 50%}
  - drop_rows: {missing_in: units}
  - impute:
      discount: {method: sample, by: region}
output: clean.csv
runs: records

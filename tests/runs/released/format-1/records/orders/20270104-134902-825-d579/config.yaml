name: orders
tags: []
seed: 0
params: {run_date: '2026-12-02', previous_date: '2026-12-01'}
source:
  path: /srv/orders/2026-12-02.csv
  encoding: utf-8
  missing: []
key: [order_id]
columns: {}
steps:
- check:
    columns: {}
    expect: []
    missing_drift: {above: 10%, runs: 7}
    same_columns: true
    severity: fail
- drop_columns:
    missing_above: 50%
    names: []
    except: []
- drop_rows:
    missing_in: [units]
- impute:
    discount:
      method: sample
      by: [region]
      together: false
indicators: false
output: {path: /srv/orders/clean.csv, encoding: utf-8, parts: false}
runs: /srv/orders/records

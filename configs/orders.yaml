description: A synthetic feed of orders, with repeats, updates, late rows and bad values.
params:
  run_date: "2026-03-01"                # There are files up to 2026-03-03. A real feed leaves this out.
source: ../data/feeds/orders_${run_date:%Y%m%d}.csv
key: order_id
columns:
  qty: {type: integer, unreadable: 1%}
  country:
    aliases: {US: [U.S., USA], DE: Germany, GB: UK}
steps:
  - drop_duplicates: {keep: last, order_by: updated_at}
  - check:
      columns:
        order_id: {not_null: true}
        qty: {not_null: true, between: [1, 100]}
      on_fail: reject
  - check:
      columns:
        unit_price: {between: [0.01, null]}
      on_fail: blank
      at_most: 2%
  - impute:
      unit_price: median
      country: {method: constant, value: UNKNOWN}
output: {url: "sqlite:///../out/shop.db", table: orders, replace: key}
rejects: {url: "sqlite:///../out/shop.db", table: rejected_orders}
runs: ../runs

"""A seeded month of orders with every trouble of a nightly feed, and the SQL that cleans it."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from random import Random
from typing import NamedTuple

NIGHTS = [date(2027, 1, 15) + timedelta(days) for days in range(30)]
COUNTRIES = ["US", "DE", "GB", "FR"] * 3 + ["U.S.", "usa", " Germany", "UK", None]


class Order(NamedTuple):
    order_id: int | None
    updated_at: datetime
    country: str | None
    qty: int | str | None
    unit_price: Decimal | str | None


def month_of_orders(has_unreadable_cells, without_resends, seed=30):
    """Each night's rows, shuffled. The night `without_resends` repeats none of the one before."""
    random, feed, known = Random(seed), {}, []
    bad_qty = [-3, 0, 900, None, *["two", "1.5"] * has_unreadable_cells]
    bad_prices = [Decimal("-1.00"), Decimal("9999.00"), None, *["ask us"] * has_unreadable_cells]
    # No two versions share a time of day, so only a repeat can tie.
    seconds = iter(random.sample(range(86_400), 10_000))

    def version(order_id, day):
        updated_at = datetime.combine(day, time()) + timedelta(seconds=next(seconds))
        # Even cents, so that a median needs no rounding.
        price = Decimal(random.randrange(600, 20_000, 2)).scaleb(-2)
        return Order(order_id, updated_at, random.choice(COUNTRIES), random.randint(1, 100), price)

    for night in NIGHTS:
        new = list(range(len(known), len(known) + 60))
        earlier = random.sample(known, min(len(known), 30))
        rows = [version(each, night) for each in new + new[:5] * 2 + earlier[:20]]
        rows += [version(each, night - timedelta(random.randint(2, 9))) for each in earlier[20:]]
        faults = [{"order_id": None}, *({"qty": each} for each in bad_qty)]
        faults += [{"unit_price": each} for each in bad_prices]
        for at, fault in zip(random.sample(range(len(rows)), len(faults)), faults, strict=True):
            rows[at] = rows[at]._replace(**fault)
        rows += random.sample(rows, 6)
        if night != without_resends:
            # Sent again, these get another night's median.
            yesterday = feed.get(night - timedelta(1), [])
            rows += [each for each in yesterday if each.unit_price is None][:2]
        random.shuffle(rows)
        feed[night] = rows
        known += new
    return feed


def in_cents(rows):
    return [
        row._replace(unit_price=row.unit_price * 100)
        if isinstance(row.unit_price, Decimal)
        else row
        for row in rows
    ]


def with_more_bad_rows(rows):
    spoiled = {row.order_id for row in rows[:4]}
    return [row._replace(qty=-1) if row.order_id in spoiled else row for row in rows]


# PostgreSQL and DuckDB both run this. `arrived` has the feed's `night`, its cells as they came,
# and `units` and `price`, which are the numbers in `qty` and `unit_price`.
CLEANING = """
    ranked AS (
        SELECT *, row_number() OVER (PARTITION BY night, order_id ORDER BY updated_at DESC) AS place
        FROM arrived
    ),
    judged AS (
        SELECT *, CASE
            WHEN order_id IS NULL THEN 'a gap in ''order_id'''
            WHEN units IS NULL THEN 'a gap in ''qty'''
            WHEN units NOT BETWEEN 1 AND 100 THEN '''qty'' outside [1, 100]'
        END AS reason, CASE WHEN price BETWEEN 0.01 AND 500 THEN price END AS good_price
        FROM ranked WHERE place = 1 OR order_id IS NULL
    ),
    accepted AS (SELECT * FROM judged WHERE reason IS NULL),
    medians AS (
        SELECT night, percentile_cont(0.5) WITHIN GROUP (ORDER BY good_price::float8) AS median
        FROM accepted GROUP BY night
    ),
    versions AS (
        SELECT *, coalesce(good_price, median)::numeric(12, 4) AS filled_price, CASE
            WHEN upper(trim(country)) IN ('U.S.', 'USA') THEN 'US'
            WHEN upper(trim(country)) = 'GERMANY' THEN 'DE'
            WHEN upper(trim(country)) = 'UK' THEN 'GB'
            ELSE coalesce(country, 'UNKNOWN')
        END AS label,
        row_number() OVER (PARTITION BY order_id ORDER BY updated_at DESC, night DESC) AS age
        FROM accepted JOIN medians USING (night)
    ),
    latest AS (SELECT * FROM versions WHERE age = 1)
"""
ORDERS = "SELECT order_id, updated_at, label, units, filled_price FROM latest"
REJECTS = """
    SELECT night, reason, order_id, updated_at, country, qty, price
    FROM judged WHERE reason IS NOT NULL
"""
_WITH_OTHER_VERSIONS = "latest AS kept JOIN versions AS other USING (order_id)"
TROUBLES = {
    "updates": f"{_WITH_OTHER_VERSIONS} WHERE other.night < kept.night",
    "late rows": f"{_WITH_OTHER_VERSIONS} WHERE other.night > kept.night",
    "resent rows with another fill": f"""{_WITH_OTHER_VERSIONS}
        WHERE other.updated_at = kept.updated_at AND other.filled_price <> kept.filled_price""",
    "exact repeats": """ranked AS one JOIN ranked AS other USING (night, order_id, updated_at)
        WHERE one.place < other.place""",
    "versions in one night": """ranked AS one JOIN ranked AS other USING (night, order_id)
        WHERE one.updated_at < other.updated_at""",
    "blanked prices": "latest WHERE price IS NOT NULL AND good_price IS NULL",
    "absent prices": "latest WHERE unit_price IS NULL",
    "aliases": "latest WHERE label <> country",
    "rows without a key": "judged WHERE order_id IS NULL",
    "rejected updates": """judged JOIN latest USING (order_id)
        WHERE judged.reason IS NOT NULL AND judged.updated_at > latest.updated_at""",
}
UNREADABLE = {
    "unreadable quantities": "judged WHERE qty IS NOT NULL AND units IS NULL",
    "unreadable prices": "latest WHERE unit_price IS NOT NULL AND price IS NULL",
}

"""Generate the synthetic feeds in `data/feeds/`: three nights of orders, and of weather readings.

Nothing in them is real. The seed is fixed, so running this again gives the same files.
"""

import csv
import math
import random
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

FIRST_DAY, NIGHTS, ORDERS_PER_NIGHT = datetime(2026, 3, 1), 3, 200
COUNTRIES = ["US"] * 6 + ["DE"] * 4 + ["GB"] * 4 + ["U.S.", "usa", "Germany", "UK"]
STATIONS = {"harbour": 9.0, "airport": 7.5, "hill": 4.0, "valley": 6.0}

Row = dict[str, object]


def orders(night: int, chance: random.Random) -> list[Row]:
    day = FIRST_DAY + timedelta(night)

    def order(number: int, status: str, date: datetime) -> Row:
        own = random.Random(number)  # Every version of an order has the same goods.
        return {
            "order_id": 10_000 + number,
            "updated_at": date + timedelta(seconds=chance.randrange(80_000)),
            "status": status,
            "country": own.choice(COUNTRIES),
            "qty": own.randint(1, 8),
            "unit_price": f"{own.lognormvariate(3, 0.5):.2f}",
        }

    first = night * ORDERS_PER_NIGHT
    rows = [order(first + each, "placed", day) for each in range(ORDERS_PER_NIGHT)]
    repeats = [dict(each) for each in rows[:4]]
    same_day = [
        each | {"status": "cancelled", "updated_at": day + timedelta(hours=23)}
        for each in rows[4:7]
    ]
    faults: list[tuple[str, object]] = [
        ("qty", -3),
        ("qty", 5000),
        ("qty", "two"),
        ("order_id", ""),
    ]
    faults += [("unit_price", "")] * 8 + [("unit_price", "0.00"), ("country", "")] * 2
    for row, (column, value) in zip(chance.sample(rows[7:], len(faults)), faults, strict=True):
        row[column] = value
    # Yesterday's orders are shipped; and two of the day before arrive again, out of date.
    shipped = [order(first - 1 - each, "shipped", day) for each in range(30 * bool(night))]
    stale = range(first - ORDERS_PER_NIGHT - 2, first - ORDERS_PER_NIGHT) if night > 1 else ()
    late = [order(each, "placed", day - timedelta(2)) for each in stale]
    every = [*rows, *repeats, *same_day, *shipped, *late]
    return chance.sample(every, len(every))


def readings(night: int, chance: random.Random) -> Iterator[Row]:
    stuck, last = chance.choice(list(STATIONS)), {}
    for step in range(144):
        time = FIRST_DAY + timedelta(night, minutes=10 * step)
        for station, mean in STATIONS.items():
            warmth = 4 * math.sin(2 * math.pi * (step - 54) / 144)
            row: Row = {
                "station": station,
                "observed_at": time,
                "wind_speed": round(abs(chance.gauss(18, 6)), 1),
                "sensor_temperature": round(mean + warmth + chance.gauss(0, 0.3), 2),
                "sensor_humidity": round(75 - 3 * warmth + chance.gauss(0, 2)),
            }
            if station == stuck and 60 < step < 72:
                row["wind_speed"] = last[station]
            elif chance.random() < 0.005:
                row["wind_speed"] = 1048.4
            last[station] = row["wind_speed"]
            if chance.random() < 0.03:
                row[chance.choice(["sensor_temperature", "sensor_humidity"])] = -999
            yield row


def write(path: Path, rows: Sequence[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def generate(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for night in range(NIGHTS):
        day, chance = FIRST_DAY + timedelta(night), random.Random(night)
        write(folder / f"orders_{day:%Y%m%d}.csv", orders(night, chance))
        write(folder / f"weather_{day:%Y%m%d}.csv", list(readings(night, chance)))


if __name__ == "__main__":
    generate(Path(__file__).parents[1] / "data" / "feeds")

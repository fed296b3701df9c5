"""Seeded columns of awkward values, and how to tell that another program's cell is one of them."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

PIECES = [
    ",",
    ";",
    "\t",
    "|",
    '"',
    "'",
    "\n",
    "\\",
    " ",
    "=1+1",
    "é",
    "😀",
    "<&>",
    "%s",
    "#",
    "\\.",
]
MARKERS = ["", "N/A", "null", "NaN", "\\N", "#N/A"]
AMBIGUOUS = [
    ["007", "12", "0"],
    ["1E2", "20E500", "3E5"],
    ["1,2", "2,10", "7"],
    ["1,234", "5,678", "9"],
    ["192.168.100.200", "100.200.100.200", "172.160.100.101"],
    ["1/2/2026", "3/4/2026", "5/6/2026"],
    ["+4722334455", "+4622334455", "+15551234567"],
]


@dataclass(frozen=True)
class Sort:
    draw: Callable
    """One value, given a `random.Random`."""
    parse: Callable
    """From another program's cell, which may be text, to a value that can be compared."""
    types: tuple = ()
    """The types that a typed output's cells may have; any, if empty."""


def words(random):
    return "".join(random.choices([*PIECES, "a", "b"], k=random.randint(0, 4))).join("qq")


def number(cell):
    return Decimal(str(cell))


def moment(cell):
    return datetime.fromisoformat(cell if isinstance(cell, str) else cell.isoformat())


def nested(cell):
    cell = json.loads(cell, parse_float=Decimal) if isinstance(cell, str) else cell

    def tagged(value):  # To Python, true equals 1.
        if isinstance(value, dict):
            return {key: tagged(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(tagged, value))
        return str(value).encode() if isinstance(value, bool) else value

    return tagged(cell)


def span(cell):
    if not isinstance(cell, str):
        return cell
    days, hours, minutes, seconds = re.fullmatch(
        r"(?:(\d+) days?, )?(\d+):(\d+):(.+)", cell
    ).groups()
    return timedelta(int(days or 0), float(seconds), minutes=int(minutes), hours=int(hours))


def any_json(random):
    leaves = [
        True,
        1,
        Decimal("2.5"),
        10**30 + 1,
        Decimal("99999999999999.99"),
        words(random),
        None,
    ]
    return random.choice([{words(random): random.choice(leaves)}, random.sample(leaves, 3), {}])


def time_of(random):
    return datetime(1950, 1, 1) + timedelta(seconds=random.randrange(4 * 10**9))


SORTS = {
    "count": Sort(lambda random: random.randint(-(10**14), 10**14), number, (int,)),
    "int64": Sort(lambda random: random.choice([2**63 - 1, -(2**63), 2**53 + 1, 0]), number),
    "long number": Sort(lambda random: Decimal(random.randrange(10**30, 10**31)), number),
    "float": Sort(
        lambda random: float(f"{random.uniform(-9, 9):.12f}e{random.choice([0, 0, -200, 200])}"),
        lambda cell: float(cell),
        (float, int, Decimal),
    ),
    "amount": Sort(lambda random: Decimal(random.randrange(9 * 10**15, 10**16)) / 100, number),
    "boolean": Sort(
        lambda random: random.random() < 0.5,
        lambda cell: {"true": True, "false": False}[cell.lower()] if type(cell) is str else cell,
        (bool, int),
    ),
    "day": Sort(lambda random: time_of(random).date(), moment),
    "far day": Sort(lambda random: random.choice([date.min, date.max, date(1582, 10, 10)]), moment),
    "time": Sort(time_of, moment),
    "microseconds": Sort(
        lambda random: random.choice([datetime.max, time_of(random).replace(microsecond=1)]), moment
    ),
    "offset": Sort(
        lambda random: time_of(random).replace(
            tzinfo=timezone(timedelta(minutes=random.choice([0, 120, -210])))
        ),
        moment,
    ),
    "duration": Sort(lambda random: timedelta(milliseconds=random.randrange(10**9)), span),
    "words": Sort(lambda random: random.choice(["", "", " "]) + words(random), str, (str,)),
    "markers": Sort(lambda random: random.choice([*MARKERS, "word"]), str, (str,)),
    "bytes": Sort(
        lambda random: random.randbytes(3),
        lambda cell: bytes.fromhex(cell[2:]) if isinstance(cell, str) else bytes(cell),
    ),
    "list": Sort(lambda random: [2**53 + 1, None][: random.randint(1, 2)], nested),
    "record": Sort(lambda random: {"a b": words(random), "on": random.random() < 0.5}, nested),
    "any json": Sort(any_json, nested),
    "codes": Sort(None, str, (str,)),
}


def awkward_table(random, sorts, rows=7):
    """Columns by name, and each one's sort. Every column but the first has gaps."""
    columns = {"row": list(range(rows))}
    for sort in sorts:
        cells = [SORTS[sort].draw(random) for _ in range(rows)]
        for row in random.sample(range(1, rows), 2):
            cells[row] = None
        if sort == "markers":
            cells[0] = "word"
        columns[f"{sort} {words(random)}"] = cells
    return columns, ["count", *sorts]

"""Dates and times in parameters: reading, shifting and formatting them.

`strftime` is not used as it is, since its codes differ by platform, and its names by locale.
"""

import re
from calendar import monthrange
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{8}", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d.*", re.ASCII)
_OFFSET = re.compile(r"([+-])(\d{1,9})([a-zA-Z]*)", re.ASCII)
_CODE = re.compile(r"%(-?)(.?)", re.S)

_SECONDS_IN = {"s": 1, "m": 60, "min": 60, "h": 3600}
_DAYS_IN = {"d": 1, "w": 7}
_MONTHS_IN = {"mo": 1, "y": 12}
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_DATE_CODES: dict[str, Callable[[date], str]] = {
    "Y": lambda day: f"{day.year:04}",
    "y": lambda day: f"{day.year % 100:02}",
    "m": lambda day: f"{day.month:02}",
    "d": lambda day: f"{day.day:02}",
    "j": lambda day: f"{day.timetuple().tm_yday:03}",
    "F": date.isoformat,
    "B": lambda day: _MONTHS.split()[day.month - 1],
    "b": lambda day: _MONTHS.split()[day.month - 1][:3],
    "A": lambda day: _WEEKDAYS.split()[day.weekday()],
    "a": lambda day: _WEEKDAYS.split()[day.weekday()][:3],
    "G": lambda day: f"{day.isocalendar().year:04}",
    "V": lambda day: f"{day.isocalendar().week:02}",
    "u": lambda day: str(day.isoweekday()),
    "w": lambda day: str(day.isoweekday() % 7),
    "U": lambda day: day.strftime("%U"),
    "W": lambda day: day.strftime("%W"),
    "%": lambda _: "%",
}
_TIME_CODES: dict[str, Callable[[datetime], str]] = {
    "H": lambda moment: f"{moment.hour:02}",
    "I": lambda moment: f"{moment.hour % 12 or 12:02}",
    "p": lambda moment: "AM" if moment.hour < 12 else "PM",
    "M": lambda moment: f"{moment.minute:02}",
    "S": lambda moment: f"{moment.second:02}",
    "f": lambda moment: f"{moment.microsecond:06}",
    "T": lambda moment: moment.time().isoformat("seconds"),
    "z": lambda moment: moment.strftime("%z"),
    "s": lambda moment: str(int(moment.timestamp())),
}


def parse_date_or_time(text: str) -> date | datetime | None:
    """Read an ISO 8601 date or time, or return None."""
    try:
        if _DATE.fullmatch(text):
            return date.fromisoformat(text)
        return datetime.fromisoformat(text) if _TIME.fullmatch(text) else None
    except ValueError:
        return None


def in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    """Return a moment as a zone's clocks show it; None is this machine's zone.

    Its UTC offset is fixed, since Python compares and subtracts times of one zone by their clocks.
    """
    local = moment.astimezone(UTC).astimezone(zone)
    return local.replace(tzinfo=timezone(local.utcoffset() or timedelta()), fold=0)


def localized(clock_time: datetime, zone: tzinfo | None) -> datetime:
    """Return the first moment at which a zone's clocks show this time, or have skipped past it.

    >>> from zoneinfo import ZoneInfo
    >>> print(localized(datetime(2027, 3, 28, 2, 30), ZoneInfo("Europe/Oslo")))
    2027-03-28 03:00:00+02:00
    """
    while True:
        moment = in_zone(clock_time.replace(tzinfo=zone), zone)
        if moment.replace(tzinfo=None) == clock_time:
            return moment
        clock_time = clock_time.replace(second=0, microsecond=0) + timedelta(minutes=1)


def start_of(day: date, zone: tzinfo | None) -> datetime:
    """Return a day's first moment."""
    return localized(datetime.combine(day, time()), zone)


def shifted_and_formatted(text: str, offsets: str, pattern: str | None, zone: tzinfo | None) -> str:
    """Apply offsets such as `-1mo+1d` to a date or a time, then a `strftime` pattern, if any.

    >>> shifted_and_formatted("2027-03-31", "-1mo+1d", "%-d %b %Y", None)
    '1 Mar 2027'

    Raises:
        ValueError: With the cause and the fix.
    """
    if (value := parse_date_or_time(text)) is None:
        raise ValueError(
            "Only a date or a time takes a format or an offset. Write its value like 2027-01-31 or "
            "2027-01-31T14:00."
        )
    if _OFFSET.sub("", offsets):
        raise ValueError("Write an offset as a sign, a whole number and a unit, like -7d.")
    for sign, number, unit in _OFFSET.findall(offsets):
        _refuse_unfit_unit(value, unit)
        try:
            value = _shifted(value, int(sign + number), unit, zone)
        except (OverflowError, ValueError):
            raise ValueError("That is outside the years 1 to 9999. Shorten the offset.") from None
    if pattern is not None:
        return _formatted(value, pattern)
    if isinstance(value, datetime):
        return value.isoformat(sep=text[10])
    return value.isoformat() if "-" in text else _formatted(value, "%Y%m%d")


def _refuse_unfit_unit(value: date, unit: str) -> None:
    if unit not in _SECONDS_IN | _DAYS_IN | _MONTHS_IN:
        raise ValueError("An offset's unit is s, m or min, h, d, w, mo or y, as in -7d.")
    if unit in _SECONDS_IN and not isinstance(value, datetime):
        raise ValueError("A date has no time of day. Use d, w, mo (months) or y, or else run_time.")


def _shifted(value: date, count: int, unit: str, zone: tzinfo | None) -> date:
    """Add elapsed time for hours and less, and keep the time of day for days and more."""
    if unit in _MONTHS_IN:
        year, month = divmod(12 * value.year + value.month - 1 + count * _MONTHS_IN[unit], 12)
        moved = value.replace(year, month + 1, min(value.day, monthrange(year, month + 1)[1]))
    else:
        moved = value + count * timedelta(_DAYS_IN.get(unit, 0), _SECONDS_IN.get(unit, 0))
    if not (isinstance(value, datetime) and isinstance(moved, datetime) and value.tzinfo):
        return moved
    if in_zone(value, zone).utcoffset() != value.utcoffset():  # It is of some other zone.
        return moved
    if unit in _SECONDS_IN:
        return in_zone(moved, zone)
    return localized(moved.replace(tzinfo=None), zone)


def _formatted(value: date, pattern: str) -> str:
    def field(found: re.Match[str]) -> str:
        unpadded, code = found.groups()
        if code in _DATE_CODES:
            text = _DATE_CODES[code](value)
        elif code not in _TIME_CODES:
            known = " ".join(f"%{each}" for each in (*_DATE_CODES, *_TIME_CODES))
            raise ValueError(f"A format has no code {found[0]}. Choose from: {known}.")
        elif not isinstance(value, datetime):
            raise ValueError(f"A date has no time of day for %{code}. Use run_time.")
        elif code in "zs" and not value.tzinfo:
            raise ValueError(f"%{code} needs a time with a zone, like 2027-01-31T14:00+01:00.")
        else:
            text = _TIME_CODES[code](value)
        return str(int(text)) if unpadded and text.isdigit() else text

    if "%" not in pattern:
        raise ValueError("A format is written in the codes of strftime, like %Y%m%d.")
    return _CODE.sub(field, pattern)

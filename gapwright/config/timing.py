"""Which day and time a run is for: `run_date`, `run_time` and the two before them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Self

from gapwright.config.schedule import Schedule
from gapwright.config.times import in_zone, localized, parse_date_or_time, start_of
from gapwright.errors import ConfigError

TIME_PARAMS = ("run_time", "previous_time")
_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)


@dataclass(frozen=True)
class Timing:
    """When a run is due. Its two times are None unless the config uses either."""

    run_date: date
    moment: datetime
    """The moment that the run stands for, by which another dataset's run is matched with it."""
    zone: tzinfo | None = None
    run_time: datetime | None = None
    previous_time: datetime | None = None

    @classmethod
    def provisional(cls) -> Self:
        """Now, for reading the keys that decide the real timing."""
        now = in_zone(datetime.now(UTC), None).replace(microsecond=0)
        return cls(now.date(), now, None, now, now)

    def __str__(self) -> str:
        return (self.run_time or self.run_date).isoformat()

    @property
    def params(self) -> dict[str, str]:
        """The built-in parameters."""
        values = {
            "run_date": self.run_date,
            "previous_date": self.run_date - _DAY,
            "run_time": self.run_time,
            "previous_time": self.previous_time,
        }
        return {name: value.isoformat() for name, value in values.items() if value}


@dataclass(frozen=True)
class Clock:
    """What decides a run's timing, apart from the parameters that it is given."""

    schedule: Schedule | None
    used: Set[str]
    """Those of `TIME_PARAMS` that the config uses."""
    follows_ticks: bool
    """Whether a run is for the schedule's latest tick, rather than for today."""
    can_span_ticks: bool
    """Whether one run can do the work of several, since the times only bound a query."""
    due: datetime | None = None
    """When a scheduler had the run due, in the scheduler's zone."""

    @property
    def zone(self) -> tzinfo | None:
        return (self.schedule and self.schedule.zone) or (self.due and self.due.tzinfo) or None

    def timing(self, given: Mapping[str, str]) -> Timing:
        """Work out the timing from any `run_date`, `run_time` and `previous_time` given."""
        try:
            day = _parse_day(given["run_date"]) if "run_date" in given else None
            time, since = (self._parse_time(name, given.get(name)) for name in TIME_PARAMS)
            now = in_zone(self.due or datetime.now(UTC), self.zone).replace(microsecond=0)
            timing = self._at(time or now) if time or not day else self._on(day, now)
        except OverflowError:
            raise ConfigError("The run's date is out of range. Correct its year.") from None
        if time and day and day != timing.run_date:
            raise ConfigError(
                f"run_date is {day}, but that run_time is of the run for {timing.run_date}. Give "
                "only one of them."
            )
        if not self.used:
            return replace(timing, run_time=None, previous_time=None)
        if since and timing.run_time and since >= timing.run_time:
            raise ConfigError(
                f"previous_time must be before run_time, {timing.params['run_time']}."
            )
        if "previous_time" in self.used and not (since or timing.previous_time):
            raise ConfigError(
                "previous_time is when the run before was due, which takes a schedule. Add one, "
                "even if something else starts the runs."
            )
        return replace(timing, previous_time=since) if since else timing

    def _at(self, moment: datetime) -> Timing:
        if not (self.schedule and self.follows_ticks):
            return Timing(moment.date(), moment, self.zone, moment)
        tick = self.schedule.latest_tick(moment, self.zone)
        before = self.schedule.latest_tick(tick - _SECOND, self.zone)
        return Timing(tick.date(), tick, self.zone, tick, before)

    def _on(self, day: date, now: datetime) -> Timing:
        """Time one run for all of a day's ticks, or for today's so far."""
        start, end = start_of(day, self.zone), start_of(day + _DAY, self.zone) - _SECOND
        moment = now if now.date() == day else end
        if not (self.schedule and self.used):
            return Timing(day, moment, self.zone, start)
        last = self._at(moment) if self._at(moment).run_date == day else self._at(end)
        if last.run_date != day:
            raise ConfigError(
                f"No run is due on {day} by the schedule {self.schedule}, so there is no run_time. "
                f"The last one before is for {last.run_date}."
            )
        before = self.schedule.latest_tick(start - _SECOND, self.zone)
        if before != last.previous_time and not self.can_span_ticks:
            raise ConfigError(
                f"Several runs are due on {day}, each with its own source or output. Name one, as "
                f"in run_time={last.params['run_time']}."
            )
        return replace(last, previous_time=before)

    def _parse_time(self, name: str, text: str | None) -> datetime | None:
        if text is None:
            return None
        if not isinstance(time := parse_date_or_time(text), datetime):
            raise ConfigError(
                f"{name} is '{text}'. Write it as a time, like 2027-01-31T14:00, or with an "
                "offset, like 2027-01-31T14:00+01:00."
            )
        time = time.replace(microsecond=0)
        return in_zone(time, self.zone) if time.tzinfo else localized(time, self.zone)


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text) - _DAY + _DAY  # It must have a previous_date.
    except (ValueError, OverflowError):
        raise ConfigError(f"run_date is '{text}'. Write it as a date, like 2027-01-31.") from None

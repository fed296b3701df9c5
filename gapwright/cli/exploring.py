"""The `profile` and `init` commands: reading their options, and printing their results."""

import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from gapwright._utils.phrases import counted, listed, percent
from gapwright.cli.terminal import Terminal
from gapwright.config.paths import refuse_url
from gapwright.errors import ConfigError, DataError, explaining_os_errors
from gapwright.explore.drafting.saving import default_config, write_draft
from gapwright.explore.profiling import Dataset, Profile
from gapwright.io.storage import OWNER, write_atomically
from gapwright.io.storage.source_files import readers_of
from gapwright.report.sampling import top_by_count

_MAX_COLUMNS, _MAX_FINDINGS = 40, 15
_LIST_ITEM = r"""\s*('(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|[^\s,'"][^,]*)\s*(?:,|$)"""
_BAR_WIDTH = 20
_EIGHTHS = " ▏▎▍▌▋▊▉"


def show_profile(
    file: str,
    source_keys: Sequence[str],
    params: Mapping[str, str],
    html: Path | None,
    terminal: Terminal,
) -> None:
    """Profile a table or a config's source, and print the result or write it as a page."""
    refuse_url(html, "--html")
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"--html would replace {html} with a page. End its name in .html.")
    with _reading_source(file, terminal):
        dataset = Dataset.of_file(file, _parse_source_keys(source_keys), params)
        profile = Profile.of(dataset)
    if html:
        with explaining_os_errors(f"write {html}"):
            readers = dataset.source and readers_of(dataset.source)  # The page shows cells.
            write_atomically(html, profile.to_html(), readers or OWNER)
    if terminal.as_json:
        print(profile.to_json(indent=None))
        return
    terminal.say(f"{profile.name}: {profile.summary}", "bold")
    _show_columns(profile, terminal)
    if profile.missing:
        _show_gaps(profile, terminal)
    _show_findings("Worth a look", profile.cautions, terminal)
    for note in profile.notes:
        terminal.say(f"Note: {note}", "dim")
    if html:
        terminal.say(f"Page  {html}")


def draft_config(
    file: str, source_keys: Sequence[str], config: Path | None, terminal: Terminal
) -> None:
    """Write a first config for a table, and print what that config does."""
    refuse_url(config, "--output")
    config = config or default_config(file)
    with _reading_source(file, terminal):
        draft = write_draft(file, _parse_source_keys(source_keys), config)
    table = draft.dataset.table
    size = f"{counted(len(table), 'row')} and {counted(len(table.columns), 'column')}"
    terminal.say(f"Wrote {config} for {size}.", "bold")
    kept = [name for name, advice in draft.advice.items() if advice.rule == "keep"]
    for heading, names in {
        "It fills": [name for name in draft.advice if name not in kept],
        "It leaves the gaps in": kept,
        "It drops, as mostly empty,": draft.dropped,
        "Its comments ask about": [
            *{**draft.dataset.ambiguities, **draft.sentinels, **draft.skipped_where}
        ],
    }.items():
        if names:
            terminal.say(f"  {heading} {listed(names)}.")
    terminal.say(f"Read it over, then:\n  gapwright run {shlex.quote(str(config))}")


@contextmanager
def _reading_source(file: str, terminal: Terminal) -> Iterator[None]:
    """Show progress while a file is read, and add `--set` to any advice about `source`."""
    try:
        with terminal.working_on(file):
            terminal.progress("reading")
            yield
    except (DataError, ConfigError) as error:
        if not any(advice in error.message for advice in ("to source", "{path: ...")):
            raise
        hint = "Without a config, give a key of source as an option: --set KEY=VALUE."
        raise type(error)(f"{error.args[0]}\n{hint}", error.detail) from error


def _parse_source_keys(source_keys: Sequence[str]) -> dict[str, Any]:
    """Parse the `--set KEY=VALUE` options into the keys of a `source`."""
    options: dict[str, Any] = {}
    for pair in source_keys:
        name, equals, value = pair.partition("=")
        if not equals or name == "path":
            raise ConfigError(f"--set takes KEY=VALUE, such as footer=1, but got '{pair}'.")
        options[name] = _parse_list(value) if value[:1] == "[" else value
    return options


def _parse_list(text: str) -> list[str]:
    """Parse a list in brackets. Only an item with a comma or outer spaces needs quotes.

    >>> _parse_list("[#N/A, ?, 'a, b', n a,]")
    ['#N/A', '?', 'a, b', 'n a']
    """
    inside = text.rstrip()[1:-1]
    if text.rstrip().endswith("]") and re.fullmatch(rf"(?:{_LIST_ITEM})*\s*", inside):
        with suppress(yaml.YAMLError, ValueError, OverflowError):
            items = (found[1].strip() for found in re.finditer(_LIST_ITEM, inside))
            return [
                yaml.load(each, yaml.BaseLoader) if each[0] in "'\"" else each for each in items
            ]
    raise ConfigError(f"'{text}' is no list. Write one as [a, b].")


def _bar(share: float, encoding: str) -> str:
    """Draw a share as a bar of block characters, or of # where the encoding has none.

    >>> _bar(0.125, "utf-8"), _bar(0.0001, "utf-8"), _bar(0, "utf-8"), _bar(0.125, "cp1252")
    ('██▌', '▏', '', '###')
    """
    whole, rest = divmod(max(round(share * _BAR_WIDTH * 8), share > 0), 8)
    bar = "█" * whole + _EIGHTHS[rest].strip()
    return bar if encoding.startswith("utf") else "#" * len(bar)


def _show_columns(profile: Profile, terminal: Terminal) -> None:
    counts = {name: column.missing for name, column in profile.columns.items()}
    shown = [profile.columns[name] for name in top_by_count(list(counts), counts, _MAX_COLUMNS)]
    rows = [
        (each.name, each.type, each.gaps, _bar(each.share, sys.stdout.encoding)) for each in shown
    ]
    terminal.show_table(("Column", "Type", "Missing", ""), rows, numeric=(2,))
    if rest := len(counts) - len(shown):
        terminal.say(
            f"{counted(rest, 'more column')}, none emptier: see --html or --json.\n", "dim"
        )


def _show_gaps(profile: Profile, terminal: Terminal) -> None:
    terminal.say(f"The commonest of {counted(profile.pattern_count, 'pattern')} of gaps", "bold")
    rows = [
        (f"{each.rows:,}", percent(each.rows, profile.rows), listed(each.missing) or "(nothing)")
        for each in profile.patterns
    ]
    terminal.show_table(("Rows", "Share", "Missing"), rows, numeric=(0, 1))
    findings = []
    for name, column in profile.columns.items():
        if column.predictors:
            best, *others = column.predictors
            also = f" Also {listed([each.column for each in others])}." if others else ""
            there = f"{percent(best.share_there)} missing where {best.column} {best.condition}"
            findings.append((name, f"{there}, {percent(best.share_elsewhere)} elsewhere.{also}"))
    _show_findings("What predicts the gaps", findings, terminal)
    verdict, advice = profile.randomness
    terminal.say(verdict, "bold")
    terminal.say(f"  {advice}")
    terminal.say(f"  {profile.mcar.evidence}\n" if profile.mcar.evidence else "", "dim")


def _show_findings(heading: str, findings: list[tuple[str, str]], terminal: Terminal) -> None:
    if not findings:
        return
    terminal.say(heading, "bold")
    for name, finding in findings[:_MAX_FINDINGS]:
        terminal.say(f"  {name}: {finding}")
    if rest := len(findings[_MAX_FINDINGS:]):
        terminal.say(f"  {rest:,} more: see --html or --json.", "dim")
    terminal.say("")

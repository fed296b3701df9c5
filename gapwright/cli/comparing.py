"""The `compare` command: scoring the methods, and printing their ranks."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from gapwright._utils.phrases import counted
from gapwright.cli.terminal import Terminal
from gapwright.explore.comparison import Score, compare, impute_step, load_table

_METRICS = ("error", "distortion", "seconds")
_HEADINGS = ("Column", "Method", "Error", "Distortion", "Seconds")
_LEGEND = """\
Error: root mean square in standard deviations, or the share of wrong levels.
Distortion: from 0 to 1, how far the fills' distribution is from the true one.
Lower is better, and ranks are in brackets."""


def compare_methods(
    path: Path, params: Mapping[str, str], rows: int, show_all: bool, terminal: Terminal
) -> None:
    """Compare the methods on a table or a config's source, and print the best for each column."""
    with terminal.working_on(path.name):
        table, random_stream = load_table(path, params)
        comparison = compare(table, random_stream, rows, terminal.progress)
    step = impute_step(comparison, table)
    if terminal.as_json:
        print(json.dumps(asdict(comparison) | {"impute": step}))
        return
    size = comparison.sampled_rows
    sampled = f"a sample of {size:,} of " if size < len(table) else ""
    hidden = counted(sum(comparison.hidden_cells.values()), "observed cell")
    terminal.say(
        f"Hid {hidden} in {sampled}{counted(len(table), 'row')} for each method to refill."
    )
    lines = [
        line
        for name, scores in comparison.scores.items()
        for line in _column_rows(name, comparison.hidden_cells[name], scores, show_all)
    ]
    terminal.show_table(_HEADINGS, lines[:-1], numeric=(2, 3, 4))
    terminal.say(_LEGEND + ("" if show_all else " --all shows every method."), "dim")
    terminal.say(f"\nFor the least error, paste this under steps:\n\n{step}")


def _column_rows(
    name: str, cells: int, scores: list[Score], show_all: bool
) -> Iterator[tuple[str, ...]]:
    """Yield a column's rows: its three most accurate methods, least distorting and fastest."""
    best = [
        *scores[:3],
        min(scores, key=lambda s: s.distortion),
        min(scores, key=lambda s: s.seconds),
    ]
    labels = iter([name, f"({cells:,} hidden)"])
    for score in scores:
        if show_all or score in best:
            ranked = [_with_rank(metric, score, scores) for metric in _METRICS]
            yield (next(labels, ""), score.method, *ranked)
    yield ("",) * len(_HEADINGS)


def _with_rank(metric: str, score: Score, scores: list[Score]) -> str:
    """Format one metric of a score, with its rank among `scores`."""
    value = getattr(score, metric)
    rank = 1 + sum(getattr(each, metric) < value for each in scores)
    return f"{value:.3f} {f'({rank})':>4}"

"""Showing a comparison."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from gapwright._utils.phrases import counted
from gapwright.cli.terminal import Terminal
from gapwright.explore.comparison import Score, compare, impute_step, load_subject

_MEASURES = ("error", "distortion", "seconds")
_HEADINGS = ("Column", "Method", "Error", "Distortion", "Seconds")
_LEGEND = """\
Error: root mean square in standard deviations, or the share of wrong levels.
Distortion: from 0 to 1, how far the fills' distribution is from the true one.
Lower is better, and ranks are in brackets."""


def compare_methods(
    path: Path, params: Mapping[str, str], rows: int, show_all: bool, terminal: Terminal
) -> None:
    with terminal.working_on(path.name):
        table, random_stream = load_subject(path, params)
        comparison = compare(table, random_stream, rows, terminal.progress)
    step = impute_step(comparison, table)
    if terminal.as_json:
        print(json.dumps(asdict(comparison) | {"impute": step}))
        return
    sampled = (
        f"a sample of {comparison.sampled_rows:,} of "
        if comparison.sampled_rows < len(table)
        else ""
    )
    hidden = counted(sum(comparison.hidden_cells.values()), "observed cell")
    terminal.say(
        f"Hid {hidden} in {sampled}{counted(len(table), 'row')} for each method to refill."
    )
    lines = [
        line
        for name, scores in comparison.scores.items()
        for line in _lines(name, comparison.hidden_cells[name], scores, show_all)
    ]
    terminal.show_table(_HEADINGS, lines[:-1], numeric=(2, 3, 4))
    terminal.say(_LEGEND + ("" if show_all else " --all shows every method."), "dim")
    terminal.say(f"\nFor the least error, paste this under steps:\n\n{step}")


def _lines(name: str, cells: int, scores: list[Score], show_all: bool) -> Iterator[tuple[str, ...]]:
    """The three most accurate, the truest to the distribution, and the fastest."""
    standouts = [
        *scores[:3],
        min(scores, key=lambda s: s.distortion),
        min(scores, key=lambda s: s.seconds),
    ]
    labels = iter([name, f"({cells:,} hidden)"])
    for score in scores:
        if show_all or score in standouts:
            ranked = [_ranked(measure, score, scores) for measure in _MEASURES]
            yield (next(labels, ""), score.method, *ranked)
    yield ("",) * len(_HEADINGS)


def _ranked(measure: str, score: Score, scores: list[Score]) -> str:
    value = getattr(score, measure)
    rank = 1 + sum(getattr(each, measure) < value for each in scores)
    return f"{value:.3f} {f'({rank})':>4}"

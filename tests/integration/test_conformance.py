"""Awkward tables from every kind of source to every kind of output, judged by other programs."""

import json
import os
from itertools import product
from random import Random

import pytest
from support.awkward_tables import AMBIGUOUS, SORTS, awkward_table
from support.other_programs import PROGRAMS, assert_same_cells

from gapwright import DataError

SEEDS = range(int(os.environ.get("GAPWRIGHT_TABLES", 2)))
ROUTES = [
    *((source, output, "memory") for source, output in product(PROGRAMS, repeat=2)),
    *((*pair, "{partition_size: 600}") for pair in product(["csv", "parquet"], repeat=2)),
]
every_route = pytest.mark.parametrize(("source_format", "output_format", "engine"), ROUTES)
KEEP = '[impute: {"*": keep}]'


@pytest.fixture
def route(project, request, source_format, output_format, engine):
    """Gives a fresh source and output, and a function that cleans the one into the other."""

    def new(number, columns, sorts):
        source = PROGRAMS[source_format](project.folder, f"raw{number}", request)
        output = PROGRAMS[output_format](project.folder, f"clean{number}", request)
        source.write(columns, sorts)

        def clean(steps):
            extra = f"engine: {engine}"
            return project.run("", steps, extra, source=source.address, output=output.address)

        return source, output, clean

    return new


@every_route
def test_observed_cells_and_fills_arrive(project, route, source_format, output_format):
    for seed in SEEDS:
        random = Random(f"{source_format} {output_format} {seed}")
        columns, sorts = awkward_table(random, sorted(PROGRAMS[source_format].holds - {"codes"}))
        source, output, clean = route(seed, columns, sorts)
        if seed % 2 == 0:
            assert clean(KEEP).rows_compared == 7
        else:
            # Carrying the value above into each gap is simple enough to do here too.
            filled = [n for n, s in zip(columns, sorts, strict=True) if s in CARRIED_FORWARD]
            clean(f'[impute: {{all: {{method: forward, columns: {flow(filled)}}}, "*": keep}}]')
            gaps = {(row, n) for n in filled for row, cell in enumerate(columns[n]) if cell is None}
            assert {(fill["row"], fill["column"]) for fill in project.fills()} == gaps
            for row, name in sorted(gaps):
                columns[name][row] = columns[name][row - 1]
        assert_same_cells(columns, sorts, source, output)


CARRIED_FORWARD = SORTS.keys() - {"markers", "list", "record", "any json"}


def flow(names):
    return json.dumps(names, ensure_ascii=False)


@every_route
@pytest.mark.slow
def test_text_that_looks_like_numbers_stays_text_or_stops_the_run(route):
    for number, cells in enumerate(AMBIGUOUS):
        columns, sorts = {"row": [0, 1, 2, 3], "code": [*cells, None]}, ["count", "codes"]
        source, output, clean = route(number, columns, sorts)
        try:
            clean(KEEP)
        except DataError as error:
            refusal = error.message
        else:
            assert_same_cells(columns, sorts, source, output)
            continue
        assert "'code'" in refusal and not output.exists()
        assert isinstance(source, PROGRAMS["csv"] | PROGRAMS["xlsx"])

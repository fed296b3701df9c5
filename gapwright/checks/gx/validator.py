"""Running expectations in GX's validator, without the data context of its public API."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from great_expectations.core.batch import Batch
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.registry import get_expectation_impl
from great_expectations.validator.validator import Validator

from gapwright._utils.warning_filters import ignoring_warnings
from gapwright.checks.compiled import CompiledExpectation, Scope
from gapwright.checks.gx import COLUMN_ARGUMENTS
from gapwright.errors import ConfigError, Problem
from gapwright.table import Rows, Table, as_mask, is_text

# GX searches all of a frame's columns for each expectation, which is slow on a wide one.
_MOST_AT_ONCE = 100
_MANY_ROWS = 5000
_WITH_EXAMPLES = {"result_format": "BASIC", "partial_unexpected_count": 5}


class _QuietValidator(Validator):  # type: ignore[misc]
    """A validator with no data context: it shares no state, and hashes no frame."""

    def _determine_progress_bars(self) -> bool:
        return False


class _TwoValuedEngine(PandasExecutionEngine):  # type: ignore[misc]
    """An engine in which a comparison with a gap fails its row, where pandas would give NA.

    It also keeps the verdict on each row, which GX's own results would list one object at a time.
    """

    def __init__(self) -> None:
        super().__init__()
        self.verdicts: dict[str, tuple[Any, ...]] = {}

    def resolve_metrics(self, *arguments: Any, **keywords: Any) -> Any:
        resolved = super().resolve_metrics(*arguments, **keywords)
        for metric, value in resolved.items():
            if metric.metric_name.endswith(".condition"):
                is_unexpected, *domain = value
                if isinstance(is_unexpected, pd.Series) and is_unexpected.hasnans:
                    resolved[metric] = (is_unexpected.fillna(True).astype(bool), *domain)
                self.verdicts[metric.metric_name.removesuffix(".condition")] = resolved[metric]
        return resolved

    def unexpected_rows(self, expectation_type: str) -> Rows:
        """The positions of the rows that failed the one expectation that this engine has run."""
        map_metric = get_expectation_impl(expectation_type).map_metric
        is_unexpected = self.verdicts[map_metric][0]
        return np.asarray(is_unexpected.index[is_unexpected.to_numpy(bool)], np.intp)


def evaluate(
    expectations: Sequence[CompiledExpectation], table: Table, severity: str
) -> list[dict[str, Any]]:
    """GX's result for each expectation, in order."""
    results = []
    for first in range(0, len(expectations), _MOST_AT_ONCE):
        batches: dict[Any, tuple[_Aliases, list[Any]]] = defaultdict(lambda: (_Aliases(), []))
        for position, compiled in enumerate(expectations[first : first + _MOST_AT_ONCE], first):
            if _has_many_gaps(compiled):
                results.append(evaluate_rows(compiled, position, table, severity)[0])
                continue
            # Columns of different lengths would be padded with gaps to share a frame.
            aliases, batch = batches[compiled.scope, *set(map(len, compiled.data.values()))]
            batch.append(
                _configured(compiled.type, aliases.arguments(compiled), position, severity)
            )
        for (scope, *_), (aliases, batch) in batches.items():
            with _engine() as engine:
                results += _validate(engine, batch, _frame(scope, aliases.arrays, table))
    # GX does not keep the order of the suite.
    results.sort(key=lambda result: result["expectation_config"]["meta"]["position"])
    return results


def evaluate_rows(
    expectation: CompiledExpectation, position: int, table: Table, severity: str
) -> tuple[dict[str, Any], Rows]:
    """GX's result for an expectation that judges rows, and the positions of all that fail it."""
    if _has_many_gaps(expectation):
        return _evaluate_values(expectation, position, table, severity)
    aliases = _Aliases()
    configured = _configured(expectation.type, aliases.arguments(expectation), position, severity)
    with _engine() as engine:
        (result,) = _validate(
            engine, [configured], _frame(expectation.scope, aliases.arrays, table)
        )
        has_failures = result["result"].get("unexpected_count")
        rows = engine.unexpected_rows(expectation.type) if has_failures else np.empty(0, np.intp)
    return result, rows


def _has_many_gaps(expectation: CompiledExpectation) -> bool:
    return expectation.passes_over_gaps and any(
        each.null_count and len(each) >= _MANY_ROWS for each in expectation.data.values()
    )


def _evaluate_values(
    expectation: CompiledExpectation, position: int, table: Table, severity: str
) -> tuple[dict[str, Any], Rows]:
    """Leave the gaps out for GX, which is slow to do so, and compares gappy integers one by one."""
    ((label, cells),) = expectation.data.items()
    without_gaps = replace(expectation, data={label: cells.drop_null()})
    result, rows = evaluate_rows(without_gaps, position, table, severity)
    if metrics := result["result"]:
        metrics |= {
            "element_count": len(cells),
            "missing_count": cells.null_count,
            "missing_percent": cells.null_count / len(cells) * 100,
            "unexpected_percent_total": len(rows) / len(cells) * 100,
        }
    return result, np.flatnonzero(as_mask(cells.is_valid()))[rows] if len(rows) else rows


class _Aliases:
    """Column names that stay distinct in GX, which matches them ignoring case."""

    def __init__(self) -> None:
        self.arrays: dict[str, pa.Array] = {}
        self._by_folded: dict[str, str] = {}

    def arguments(self, expectation: CompiledExpectation) -> dict[str, Any]:
        alias = {name: self._alias(name, values) for name, values in expectation.data.items()}
        arguments = dict(expectation.arguments)
        for key in arguments.keys() & COLUMN_ARGUMENTS if alias else ():
            named = arguments[key]
            arguments[key] = [alias[n] for n in named] if isinstance(named, list) else alias[named]
        return arguments

    def _alias(self, name: str, values: pa.Array) -> str:
        # GX also strips quotes from a name, and refuses an empty one.
        alias = name if name[:1].isalnum() else f"column {name}"
        while (taken := self._by_folded.setdefault(alias.casefold(), alias)) != alias or (
            self.arrays.setdefault(taken, values) is not values
        ):
            alias += " (2)"
        return alias


def _configured(name: str, arguments: dict[str, Any], position: int, severity: str) -> Any:
    ours = {
        "meta": {"position": position},
        "severity": "warning" if severity == "warn" else "critical",
    }
    try:
        return get_expectation_impl(name)(**(arguments | ours)).configuration
    except Exception as error:  # GX raises pydantic's errors, its own and Python's.
        reasons = [
            f"{'.'.join(map(str, each['loc']))}: {each['msg']}"
            for each in getattr(error, "errors", list)()
        ]
        text = f"GX refuses {name}: {'; '.join(reasons) or error}. Correct its arguments."
        raise ConfigError.listing([Problem(text, getattr(name, "place", None))]) from None


def _frame(scope: Scope, arrays: dict[str, pa.Array], table: Table) -> pd.DataFrame:
    if scope is Scope.COLUMN_NAMES:
        return pd.DataFrame(columns=list(table.columns))
    if scope is Scope.ROW_COUNT:
        return pd.DataFrame(index=pd.RangeIndex(len(table)))
    return pd.DataFrame({name: _series(values) for name, values in arrays.items()}, copy=False)


def _series(values: pa.Array) -> Any:
    """The usual dtype, unless that would turn integers into floats."""
    arrow_type = values.type
    if pa.types.is_integer(arrow_type) and values.null_count:
        return values.to_pandas(types_mapper=pd.ArrowDtype)
    is_usual = is_text(arrow_type) or pa.types.is_primitive(arrow_type)
    return values.to_pandas() if is_usual else values.to_pandas(types_mapper=pd.ArrowDtype)


@contextmanager
def _engine() -> Iterator[_TwoValuedEngine]:
    engine: Any = _TwoValuedEngine()
    yield engine
    # Like the validator, it is in a cycle, which would keep its cells until the next collection.
    vars(engine).clear()


def _validate(engine: Any, configurations: list[Any], frame: pd.DataFrame) -> list[dict[str, Any]]:
    with ignoring_warnings():
        validator: Any = _QuietValidator(engine, batches=[Batch(data=frame)])
        results = validator.graph_validate(configurations, {"result_format": {**_WITH_EXAMPLES}})
    vars(validator).clear()
    for result in results:
        result.result = _durations_as_text(result.result)
    return [result.to_json_dict() for result in results]


def _durations_as_text(found: Any) -> Any:
    """The result with text for each duration, which GX cannot write as JSON."""
    if isinstance(found, dict):
        return {key: _durations_as_text(value) for key, value in found.items()}
    if isinstance(found, list | tuple | set):
        return list(map(_durations_as_text, found))
    return str(found) if isinstance(found, timedelta | np.timedelta64) else found

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import make_frame, table

from gapwright import Imputer

OUTSIDE_THE_CONTRACT = {"nhanes_iqr", "nhanes_categorical_target_weighted"}


def knn(frame, target, columns=None, seed=0, **options):
    return Imputer({target: {"method": "knn", **options}}, columns, seed=seed).fit_transform(frame)


def test_it_equals_vim(reference):
    cases = json.loads((reference / "expected/cases.json").read_text())
    cases = [
        c
        for c in cases
        if c["group"] != "incomplete_distance" and c["name"] not in OUTSIDE_THE_CONTRACT
    ]
    assert len(cases) == 22
    for case in cases:
        frame = pd.read_csv(reference / case["input"])[list(case["kinds"])]
        numeric = [name for name, kind in case["kinds"].items() if kind["kind"] == "numeric"]
        frame[numeric] = frame[numeric].astype(float)
        types = {"numeric": "float", "categorical": "category", "ordinal": "ordinal"}
        columns = {
            name: {"type": types[kind["kind"]], "levels": kind.get("levels")}
            for name, kind in case["kinds"].items()
        }
        rule = {
            "method": "knn",
            "columns": case["variable"],
            "predictors": case["dist_var"],
            "k": case["k"],
            "aggregate": "median" if case["numFun"] == "median" else "mean",
            "weights": "similarity" if case["weightDist"] else "uniform",
            "column_weights": dict(zip(case["dist_var"], case["weights"] or (), strict=False)),
        }
        rules = {"rule": rule}
        if case["group"] == "chained":  # VIM goes in the order given, as separate rules do.
            rules = {name: rule | {"columns": name} for name in case["variable"]}
        filled = Imputer(rules, columns).fit_transform(frame)
        for cell in pd.read_csv(reference / case["expected"]).query("not ambiguous").itertuples():
            value = pytest.approx(cell.value, rel=1e-9) if cell.column in numeric else cell.value
            assert filled.loc[cell.row, cell.column] == value, (
                case["name"],
                cell,
            )


def brute_force(frame, levels, k):
    """The contract's kNN, cell by cell. Also returns the cells that a tie may have decided."""
    numbers = [name for name in frame if frame[name].dtype == float]
    span = {name: frame[name].max() - frame[name].min() for name in numbers} | {
        "grade": len(levels) - 1
    }
    work = frame.assign(grade=frame.grade.map(levels.index, na_action="ignore").astype(float))
    centre = {name: work[name].median() if name in span else work[name].mode()[0] for name in work}
    original, ambiguous = work.copy(), []
    for target in sorted(work, key=lambda name: original[name].isna().sum()):
        donors = work[original[target].notna()].fillna(centre)
        for row in work.index[original[target].isna()]:
            present = work.loc[row].drop(target).dropna()
            terms = [
                abs(donors[n] - v) / span[n] if n in span else 1.0 * (donors[n] != v)
                for n, v in present.items()
            ]
            ranked = (sum(terms) / len(terms)).sort_values()
            offers = donors.loc[ranked.index[:k], target]
            if np.diff(ranked.iloc[: k + 1]).min() < 1e-9:
                ambiguous.append((row, target))
            votes = offers.map(offers.value_counts())
            work.loc[row, target] = offers.median() if target in span else offers[votes.idxmax()]
    return work.assign(grade=[levels[int(code)] for code in work.grade]), ambiguous


@pytest.mark.parametrize("seed", range(4))
def test_it_equals_brute_force_on_mixed_tables_with_gaps(seed):
    random, levels = np.random.default_rng(seed), ["low", "mid", "high", "unused"]
    frame = pd.DataFrame({name: random.lognormal(size=120) for name in "abcd"})
    frame["kind"], frame["grade"] = random.choice(list("uvw"), 120), random.choice(levels[:3], 120)
    gaps = random.random(frame.shape) < 0.15
    gaps[:, :3] = False  # Three complete numbers make an exact tie all but impossible.
    frame = frame.mask(gaps)
    expected, ambiguous = brute_force(frame, levels, k=5)
    assert not ambiguous
    pd.testing.assert_frame_equal(
        knn(frame, "*", {"grade": {"levels": levels}}), expected, check_dtype=False
    )


def test_categories_need_no_encoding(project):
    project.impute(
        table(kg="1, 1, 9, 9, 9", kind="cat, cat, cow, cow, _"), "kind: {method: knn, k: 1}"
    )
    assert project.column("kind") == "cat, cat, cow, cow, cow"


def test_units_do_not_change_the_donors():
    _, holed = make_frame()
    rescaled = holed.assign(line=holed.line * 2.54 + 1000)
    pd.testing.assert_frame_equal(
        knn(holed, "*").drop(columns="line"), knn(rescaled, "*").drop(columns="line")
    )


def test_a_row_with_nothing_to_compare_gets_the_statistic_as_a_fallback(project):
    record = project.impute(table(a="1, 3, _", b="10, 20, _"), '"*": knn')
    assert (project.column("a"), project.column("b"), record.fallbacks) == (
        "1, 3, 2",
        "10, 20, 15",
        {"a": 1, "b": 1},
    )


@pytest.mark.parametrize(
    ("x", "options", "expected"),
    [
        (1, {"weights": "distance"}, (10 / 0.1 + 20 / 0.5) / (1 / 0.1 + 1 / 0.5)),
        (1, {"weights": "similarity"}, (10 * 0.9 + 20 * 0.5) / 1.4),
        (0, {"weights": "distance"}, 10),
        (1, {"k": 99}, 20),
        (1, {"k": 3, "aggregate": "mean"}, 40),
    ],
)
def test_weights_and_aggregates(x, options, expected):
    frame = pd.DataFrame({"x": [0.0, 6, 10, x], "y": [10, 20, 90, None]})
    assert knn(frame, "y", **{"k": 2, **options}).y[3] == pytest.approx(expected)


def test_euclidean_prefers_two_small_differences_to_one_large():
    frame = pd.DataFrame({"a": [0.5, 0.3, 1, 0], "b": [0, 0.3, 1, 0], "y": [1, 2, 3, None]})
    assert [knn(frame, "y", k=1, distance=name).y[3] for name in ("gower", "euclidean")] == [1, 2]


def test_ties_do_not_favour_the_top_of_the_file():
    frame = pd.DataFrame({"g": ["a"] * 1001, "y": [*range(1000), None]})
    fills = [knn(frame, "y", seed=seed, k=1).y[1000] for seed in range(40)]
    assert 350 < np.mean(fills) < 650


def test_huge_integers_are_donated_exactly(project):
    project.impute(
        table(x="1, 2, 2", y="9007199254740993, 9007199254740995, _"), "y: {method: knn, k: 1}"
    )
    assert project.column("y").endswith(", 9007199254740995")


def test_several_threads_may_call_it_at_once():
    _, holed = make_frame(rows=4000)
    imputer = Imputer("knn").fit(holed)
    expected = imputer.transform(holed)
    with ThreadPoolExecutor(6) as pool:
        assert all(result.equals(expected) for result in pool.map(imputer.transform, [holed] * 6))


def test_the_compiled_search_is_cached(project):
    knn(make_frame()[1], "*")
    script = """
        import pandas as pd, gapwright
        gapwright.Imputer("knn").fit_transform(pd.DataFrame({"a": [1, 2, 3.0], "b": [1, 2, None]}))
        from gapwright.numeric.neighbours import _search
        print(len(_search.stats.cache_hits), len(_search.stats.cache_misses))
    """
    assert project.call(code=script).stdout == "1 0\n"

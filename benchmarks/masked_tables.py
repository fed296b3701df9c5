"""Complete real tables with some cells hidden, and the error of a filled copy."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from measuring import reference_folder
from sklearn import datasets


@dataclass(frozen=True)
class Case:
    name: str
    truth: pd.DataFrame
    masked: pd.DataFrame
    peer_errors: dict[str, float]

    def error(self, filled: pd.DataFrame) -> float:
        """The mean over columns of RMSE in standard deviations, or of the share of wrong levels."""
        errors = []
        for name, truth in self.truth.items():
            hidden = self.masked[name].isna().to_numpy()
            if not hidden.any():
                continue
            guess, actual = filled[name].to_numpy()[hidden], truth.to_numpy()[hidden]
            if truth.dtype == float:
                errors.append(np.sqrt(np.mean((guess - actual) ** 2)) / truth.std())
            else:
                errors.append(np.mean(guess != actual))
        return float(np.mean(errors))


def _typed(frame: pd.DataFrame, categories: list[str]) -> pd.DataFrame:
    """Floats, and categories as words that R cannot mistake for numbers."""
    return pd.DataFrame(
        {
            name: "v" + cells.astype("str") if name in categories else cells.astype(float)
            for name, cells in frame.items()
        }
    )


def reference_cases() -> Iterator[Case]:
    """The six tables on which the methods' settings were chosen, each 20% hidden."""
    folder = reference_folder() / "accuracy"
    for name, facts in json.loads((folder / "peers.json").read_text()).items():
        categories = [column for column, kind in facts["types"].items() if kind == "category"]
        truth = _typed(pd.read_csv(folder / f"{name}.full.csv.gz"), categories)
        hidden = pd.read_csv(folder / f"{name}.masked.csv.gz").isna()
        yield Case(name, truth, truth.mask(hidden), facts["errors"])


def _other_tables() -> Iterator[tuple[str, pd.DataFrame]]:
    folder = reference_folder()
    kinds = json.loads((folder / "kinds.json").read_text())
    for file in ("bike_hour.csv.gz", "nhanes.csv", "penguins.csv", "tao.csv", "titanic.csv"):
        frame = pd.read_csv(folder / file).drop(columns=["Ticket", "Cabin"], errors="ignore")
        kind = {name: kinds[file][name]["kind"] for name in frame}
        frame = frame[[name for name in frame if kind[name] not in ("id", "datetime")]].dropna()
        frame = frame.sample(min(len(frame), 2000), random_state=0).reset_index(drop=True)
        yield file.split(".")[0], _typed(frame, [name for name in frame if kind[name] != "numeric"])
    yield "breast_cancer", _typed(datasets.load_breast_cancer(as_frame=True).frame, ["target"])
    yield "diabetes", _typed(datasets.load_diabetes(as_frame=True, scaled=False).frame, ["sex"])


def other_cases() -> Iterator[Case]:
    """Seven other tables: 5% hidden, 40% hidden, and hidden more often where one column is high."""
    random = np.random.default_rng(0)
    for name, truth in _other_tables():
        truth.columns = truth.columns.str.replace(" ", "_")
        driver = truth.select_dtypes(float).nunique().idxmax()
        dependent = np.outer(truth[driver].rank(pct=True) * 0.4, truth.columns != driver)
        for label, random_stream in (("5%", 0.05), ("40%", 0.4), ("dependent", dependent)):
            hidden = random.random(truth.shape) < random_stream
            yield Case(f"{name}, {label}", truth, truth.mask(hidden), {})

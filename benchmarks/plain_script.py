"""The peer: the Prefect, pandas and GX script that a user would write for the same job.

Usage: plain_script.py SOURCE OUTPUT GROUP_COLUMN...
"""

import sys

import great_expectations as gx
import pandas as pd
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

# Prefect's default would hash every frame. The peer is spared that, so as to be a fair one.
stage = task(cache_policy=NO_CACHE)


@stage
def load(path: str) -> pd.DataFrame:
    return pd.read_csv(path)


@stage
def drop_sparse_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.loc[:, frame.isna().mean() <= 0.7]


@stage
def impute(frame: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    with_gaps = frame.columns[frame.isna().any()]
    numbers = frame[with_gaps].select_dtypes("number").columns
    frame = frame.fillna({name: frame[name].mode()[0] for name in with_gaps.difference(numbers)})
    frame[numbers] = frame[numbers].fillna(frame.groupby(by)[numbers].transform("median"))
    return frame


@stage
def validate(frame: pd.DataFrame) -> None:
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("a").add_dataframe_asset("b")
    batch = asset.add_batch_definition_whole_dataframe("c").get_batch({"dataframe": frame})
    not_null = [gx.expectations.ExpectColumnValuesToNotBeNull(column=name) for name in frame]
    if not batch.validate(gx.ExpectationSuite("complete", expectations=not_null)).success:
        raise ValueError("Gaps remain.")


@stage
def publish(frame: pd.DataFrame, path: str) -> None:
    if path.endswith(".parquet"):
        frame.to_parquet(path, index=False)
    else:
        frame.to_csv(path, index=False)


@flow
def clean(source: str, output: str, by: list[str]) -> None:
    frame = impute(drop_sparse_columns(load(source)), by)
    validate(frame)
    publish(frame, output)


if __name__ == "__main__":
    clean(sys.argv[1], sys.argv[2], sys.argv[3:])

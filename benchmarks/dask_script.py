"""The peer of `engine: dask`: the dask.dataframe script that a user would write for the same job.

Usage: dask_script.py ADDRESS SOURCE OUTPUT_FOLDER
"""

import sys

import dask
import dask.dataframe as dd
from distributed import Client

BY = ["region", "product"]


def fill(part, medians):
    looked_up = part[BY].merge(medians, how="left", left_on=BY, right_index=True)
    return part.fillna(looked_up[medians.columns])


if __name__ == "__main__":
    address, source, output = sys.argv[1:]
    with Client(address):
        if source.endswith(".csv"):
            frame = dd.read_csv(source, blocksize="32MB", assume_missing=True)
        else:
            frame = dd.read_parquet(source, split_row_groups=True)
        shares = frame.isna().mean().compute()
        frame = frame[list(shares.index[shares <= 0.7])]
        numeric = list(frame.select_dtypes("number").columns)
        frame = frame.astype(dict.fromkeys(numeric, "float64"))
        medians = frame.groupby(BY)[numeric].median().compute()
        frame = frame.map_partitions(fill, medians, meta=frame._meta)
        # Checking while it writes saves the peer a pass, at the price of publishing bad data.
        writing = frame.to_parquet(output, write_index=False, overwrite=True, compute=False)
        _, gaps = dask.compute(writing, frame[numeric].isna().sum())
        assert not gaps.any()

import pytest

from gapwright.io.storage.fsspec_adapter import matches_glob

PATHS = ["a.csv", "a.csv.gz", "b.txt", "x/a.csv", "x/y/a.csv"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.csv", ["a.csv"]),
        ("[ab].???", ["a.csv", "b.txt"]),
        ("*/*.csv", ["x/a.csv"]),
        ("**/*.csv", ["a.csv", "x/a.csv", "x/y/a.csv"]),
        ("**", PATHS),
    ],
)
def test_only_two_stars_cross_folders(pattern, expected):
    assert [path for path in PATHS if matches_glob(path, pattern)] == expected


def test_two_stars_must_be_a_whole_part():
    with pytest.raises(ValueError, match=r"\*\*"):
        matches_glob("a.csv", "**.csv")

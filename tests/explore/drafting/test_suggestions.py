import numpy as np
import pandas as pd
from support import make_frame


def rules(config):
    return next(step["impute"] for step in config["steps"] if "impute" in step)


def test_each_column_gets_a_method_that_suits_it(init, project):
    frame = make_frame()[0].drop(columns=["curve", "count", "side", "zone"])
    random = np.random.default_rng(1)
    frame["site"] = random.choice(["a", "b", "c"], 300)
    frame["by_site"] = frame.site.map({"a": 0, "b": 10, "c": 20}) + random.normal(size=300)
    frame["time"] = pd.date_range("2025-01-01", periods=300, freq="h")
    frame["wave"], frame["noise"] = np.sin(np.arange(300) / 20), random.normal(size=300)
    frame["note"] = [f"remark {row}" for row in range(300)]
    frame["colour"] = random.choice(["red", "blue"], 300)
    frame["user_id"] = frame["order_id"] = random.permutation(300)
    for name in ("line", "by_site", "wave", "noise", "note", "colour", "user_id"):
        frame[name] = frame[name].convert_dtypes().mask(random.random(300) < 0.1)
    config = init(project, frame.to_csv(index=False))
    assert config["key"] == "order_id"
    assert rules(config) == {
        "line": {"method": "knn", "predictors": ["twin"]},
        "by_site": {"method": "median", "by": "site"},
        "wave": [{"method": "interpolate", "order_by": "time", "max_gap": 6}, "median"],
        "noise": "median",
        "note": "keep",
        "colour": "sample",
        "user_id": "keep",
        "<numeric>": "median",
        "<categorical>": "mode",
        "*": "keep",
    }
    assert {name for name, gaps in project.rerun().missing_after.items() if gaps} == {
        "note",
        "user_id",
    }

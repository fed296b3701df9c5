"""Mutated configs either load or raise a `ConfigError`.

`GAPWRIGHT_FUZZ_SECONDS` goes on past the fixed cases, and `GAPWRIGHT_FUZZ_SEED` starts elsewhere.
"""

import copy
import os
import random
import re
import time
from contextlib import suppress
from itertools import count

import yaml
from support import ROOT

from gapwright import ConfigError
from gapwright.config import load_config
from gapwright.config.discovery import find_configs
from gapwright.config.loader import declared_params, load_notify
from gapwright.runs import Job, refuse_clashes
from gapwright.runs.stages import stage_names

FIXED_CASES = 400
EVERY_KEY = """
name: every key
tags: [a, b]
seed: 3
params: {shop: oslo, day: "d-${run_date}", zone: UTC}
source: {path: "${shop}/${previous_date}.csv", sep: ";", encoding: cp1252, skip: [2], missing: -1}
key: [id]
columns:
  a: &bounds {type: float, min: 0, max: 9, missing: [-999], literal: NA}
  b: {<<: *bounds, applies_when: {c: [yes], a: {min: 2}}}
  c: {levels: [no, yes]}
  d: {format: "%d/%m/%Y"}
steps:
  - check:
      rows: {min: 1}
      missing_drift: {above: 10%, runs: 3}
      columns: {a: {between: [0, null], in: [1], matches: x, filled_at_most: 0.5}}
      expect:
        - {type: expect_column_pair_values_to_be_in_set, column_A: a, value_pairs_set: [[1, 2]]}
  - drop_rows: {missing_in: any, missing_above: 40%}
  - drop_columns: {names: [x], except: y}
  - impute:
      a: [{method: knn, k: 3, column_weights: {b: 2}}, {method: constant, value: 0}]
      both: {method: interpolate, columns: [b, d], order_by: id, max_gap: 2}
output: {url: "sqlite:///out.db", table: t, replace: {day: "${run_date}"}}
model: model.gw
runs: records
keep_runs: 2
schedule: {cron: "0 2 * * MON-FRI", timezone: "${zone}"}
notify: {webhook: "${env:HOOK}"}
"""
OTHERS = [
    "{source: {url: 'postgresql://u:${env:P}@h/d', query: 'select :x'}, params: {x: 1},"
    " output: lake/, steps: [], schedule: {interval: 6h}, notify: {block: a/b}}",
    "{source: a.csv, output: b.parquet, steps: [impute: {'*': mean}],"
    " engine: {dask: 'tcp://h:1', partition_size: 32MB, scratch: tmp}}",
]
SEEDS = [
    *[EVERY_KEY] * 5,
    *OTHERS * 2,
    *(path.read_text("utf-8") for path in sorted(ROOT.glob("configs/*.yaml"))),
]
KEYS = sorted({*re.findall(r"(\w+):", "".join(SEEDS)), "extends", "<<", "run_date", "parts", ""})
WORDS = [
    *KEYS,
    *["", " ", "null", "~", "true", "-1", "0", "1.5", "nan", "sNaN", "inf", "1e999", "9" * 5000],
    *["1e-999999999", "1e999999999%", "²", "٣", "%", "*", "**", "[", "(", "(?i", "a{99999999999}"],
    *["(" * 999 + ")" * 999, "<x>", "\0", "a\0.csv", "\ud800", "\udce9", "\n", "x" * 300],
    *["~nobody-here/a.csv", "~/a.csv", ".", "..", "/", "loop", "loop/a.csv", "x" * 300 + "/a.csv"],
    *["${", "${}", "$${", "${shop}", "${day}", "${env:}", "${env:HOOK}", "${run_date}", "${a}"],
    *["s3://", "s3://b/k.csv", "sqlite:///", "sqlite:///\0", "http://[", "0001-01-01", "20270131"],
    *["utf-16", "hex", "idna", "undefined", "Europe", "../x", "tzdata.zi", "*/0 * * * *", "@daily"],
    *["mice", "keep", "dask", "all", "any", "expect_column_to_exist", "1e99GB", "99999999d"],
    *["job.yaml", "base.yaml"],
]
SYNTAX = [
    *[": ", "- ", "? ", ", ", "[", "]", "{", "}", "'", '"', "#", "|", ">", "%", "@", "`", "~"],
    *["&a ", "*a ", "*bounds", "<<: ", "---\n", "...\n", "!!set ", "!!binary ", "!x ", "!<%ff> "],
    *["null", "\r", "\x85", "\ufeff", "\xa0", '"\\U99999999"', '"\\ud800"', '"\\0"', "%YAML 9.9\n"],
    *["\t", "\n", "[" * 2000],
]


def places(data):
    """Every container, with each of its keys or positions."""
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


def any_value(draw, data):
    word = draw.choice(WORDS)
    container, key = draw.choice(list(places(data)))
    shapes = [None, [], {}, [word], [None], [[word]], {draw.choice(KEYS): word}, [word, [word]]]
    return draw.choice([word, word, word, draw.choice(shapes), copy.deepcopy(container[key])])


def with_other_values(draw, text):
    data = yaml.load(text, yaml.BaseLoader)
    for _ in range(draw.choice([1, 1, 2, 3])):
        container, key = draw.choice(list(places(data)))
        action = draw.choice(["set", "set", "set", "add", "rename", "delete"])
        if action == "set" or isinstance(container, list):
            container[key] = any_value(draw, data)
        elif action == "add":
            container[draw.choice(KEYS)] = any_value(draw, data)
        elif action == "rename":
            container[draw.choice(WORDS)] = container.pop(key)
        elif len(container) > 1:
            del container[key]
    return yaml.safe_dump(data, sort_keys=False).replace("'<<'", "<<").encode()


def with_other_bytes(draw, text):
    content = text.encode()
    for _ in range(draw.choice([1, 1, 2, 4])):
        start, other = draw.randrange(len(content) + 1), draw.randrange(len(content) + 1)
        new = [draw.choice(SYNTAX).encode(), b"", content[other : other + 30], draw.randbytes(1)]
        content = content[:start] + draw.choice(new) + content[start + draw.choice([0, 1, 9]) :]
    return content


def mutated(draw):
    return draw.choice([with_other_values] * 3 + [with_other_bytes])(draw, draw.choice(SEEDS))


def loads(file, params):
    """What `lint` does, and what a run does with the config before it reads any data."""
    for read in (declared_params, load_notify, lambda file: find_configs([file.parent])):
        with suppress(ConfigError):
            read(file)
    try:
        job = Job.load(file, params)
        refuse_clashes([job.config])
        written = job.config.to_yaml()
    except ConfigError:
        return False
    assert stage_names(job)
    recorded = file.with_name("_recorded.yaml")
    recorded.write_text(written, "utf-8")
    assert load_config(recorded).to_yaml() == written
    return True


def try_case(number, folder):
    draw = random.Random(number)
    own, base = mutated(draw), draw.choice(SEEDS).encode()
    if draw.random() < 0.3:
        own, base = b"extends: base.yaml\n" + own, draw.choice([base, mutated(draw)])
    params = {draw.choice(["shop", "run_date"]): draw.choice(WORDS)} if draw.random() < 0.1 else {}
    (folder / "job.yaml").write_bytes(own)
    (folder / "base.yaml").write_bytes(base)
    try:
        return loads(folder / "job.yaml", params)
    except Exception as error:
        error.add_note(f"Case {number}, with {params!r}: {folder / 'job.yaml'}")
        raise


def test_any_config_loads_or_is_a_config_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    first = int(os.environ.get("GAPWRIGHT_FUZZ_SEED", 0))
    end = time.monotonic() + float(os.environ.get("GAPWRIGHT_FUZZ_SECONDS", 0))
    outcomes = set()
    for number in count(first):
        if number >= first + FIXED_CASES and time.monotonic() > end:
            break
        outcomes.add(try_case(number, tmp_path))
    assert outcomes == {True, False}

import pytest
from support import table

from gapwright import ConfigError
from gapwright.config import load_config

BASE = """
name: shared
seed: 7
tags: [a, b]
params: {shop: oslo, unit: kg}
source: {sep: ";", missing: [-1]}
columns: {x: {min: 0, max: 9}}
steps: [impute: {x: mean}]
output: out/${shop}.csv
runs: records
schedule: {cron: "0 2 * * *", timezone: Europe/Oslo}
"""


@pytest.fixture
def extend(project):
    (project.folder / "shared").mkdir()

    def extend(own, base=BASE):
        (project.folder / "shared" / "base.yaml").write_text(base)
        project.config.write_text(f"extends: shared/base.yaml\n{own}")
        return load_config(project.config)

    return extend


def test_mappings_merge_lists_replace_and_the_name_stays_behind(extend):
    config = extend(
        "source: in.csv\ntags: [c]\nparams: {shop: rome}\ncolumns: {x: {max: 5}}\n"
        "schedule: {interval: 1h}"
    )
    assert (config.name, config.seed, config.tags) == ("job", 7, ("c",))
    assert (config.params["shop"], config.params["unit"]) == ("rome", "kg")
    assert (config.columns["x"].min, config.columns["x"].max) == ("0", "5")
    assert (config.source.sep, str(config.schedule)) == (";", "every 1h (Europe/Oslo)")


def test_a_path_is_relative_to_the_file_that_states_it(project, extend):
    extend("source: in.csv")
    (project.folder / "in.csv").write_text(table(x="2, -1, 4").replace(",", ";"))
    record = project.rerun()
    assert (project.folder / "shared" / "out" / "oslo.csv").read_text() == table(x="2, 3, 4")
    assert record.run_dir.startswith(str(project.folder / "shared" / "records"))
    assert load_config(f"{record.run_dir}/config.yaml").source.sep == ";"


def test_a_database_takes_nothing_from_a_file(extend):
    base = BASE.replace("source: {", "source: {path: in.csv, ")
    assert extend("source: {url: 'sqlite:///a.db', table: t}", base).source.sep is None


@pytest.mark.parametrize(
    ("base", "complaint"),
    [
        (BASE + "sede: 1", "base.yaml:12: sede: Unknown key 'sede'. Did you mean 'seed'?"),
        (BASE + "extends: more.yaml", "job.yaml:1: extends: shared/base.yaml extends a file"),
        ("- a list", "base.yaml is not a config"),
    ],
)
def test_an_error_names_the_file_that_has_it(extend, base, complaint):
    with pytest.raises(ConfigError) as caught:
        extend("source: in.csv", base)
    assert complaint in str(caught.value)


def test_an_absent_base(project):
    project.config.write_text("extends: nowhere.yaml")
    with pytest.raises(ConfigError, match=r"job\.yaml:1: extends: There is no file at"):
        load_config(project.config)


def test_null_clears_what_is_inherited(extend):
    base = BASE + "notify: {block: a}\nkeep_runs: 3"
    config = extend(
        "source: {path: in.csv, sep: ~, missing: null}\nschedule: null\nnotify: ~\nseed: null\n"
        "keep_runs: null\nparams: {unit: null}\ncolumns: {x: {max: null}}",
        base,
    )
    assert (config.schedule, config.notify, config.keep_runs, config.seed) == (None, None, None, 0)
    assert (config.source.sep, config.source.missing) == (None, ())
    assert (config.columns["x"].min, config.columns["x"].max) == ("0", None)
    assert "unit" not in config.params
    config = extend("source: in.csv\nschedule: {interval: null, timezone: ~}\ncolumns: {x: null}")
    assert (str(config.schedule), config.columns) == ("0 2 * * *", {})


def test_a_base_may_say_null_too(extend):
    base = "{extends: null, source: null, notify: null, schedule: null, steps: [], output: o.csv}"
    config = extend("source: in.csv\nschedule: {interval: 1h}", base)
    assert (config.source.file.name, config.notify, str(config.schedule)) == (
        "in.csv",
        None,
        "every 1h",
    )


def test_new_patterns_come_first_unless_they_cover_one_of_the_base(extend):
    base = BASE.replace("{x: {min: 0, max: 9}}", '{"t_a*": {min: 1}, "*": {min: 0}}')
    own = 'source: in.csv\ncolumns: {"*": {max: 9}, "t_*": {min: 2}, "s_*": {min: 3}}'
    assert list(extend(own, base).columns) == ["s_*", "t_a*", "t_*", "*"]

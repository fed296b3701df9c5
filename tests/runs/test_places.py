import hashlib

import pytest
from support.chains import MONDAY, TUESDAY, Chain

from gapwright import ConfigError, DataError
from gapwright.io import Output
from gapwright.runs.places import place_of

URL = "postgresql://ann@localhost/shop"


@pytest.mark.parametrize(
    ("url", "table", "is_same"),
    [
        ("postgres://bob:${env:WORD}@127.0.0.1:5432/shop?sslmode=disable", "public.t", True),
        ("postgresql+psycopg://[::1]/shop", "t", True),
        ("postgresql://?dbname=shop&host=%2Frun%2Fpostgresql", "t", True),
        ("postgresql://shop@localhost", "t", True),
        ("postgresql://ann@localhost:5433/shop", "t", False),
        ("postgresql://ann@localhost/dev", "t", False),
        (URL + "?options=-csearch_path%3Ddev", "t", False),
        (URL, "T", False),
    ],
)
def test_a_table_in_postgres(monkeypatch, url, table, is_same):
    for name in ("HOST", "HOSTADDR", "PORT", "DATABASE", "OPTIONS", "SERVICE"):
        monkeypatch.delenv(f"PG{name}", raising=False)
    monkeypatch.setenv("WORD", "p@ss/word")
    places = [place_of(Output(url=u, table=t)) for u, t in ((URL, "t"), (url, table))]
    assert (places[0] == places[1]) == is_same


def test_the_guard_follows_a_table_that_is_spelled_anew(project, postgres):
    def night(day, options, table):
        output = f"{{url: '{postgres.url}{options}', table: {table}, replace: key}}"
        project.write(f"id,day\n1,on {day}\n", "[]", "key: id", output)
        project.rerun(params={"run_date": day})

    night(TUESDAY, "", "t")
    with pytest.raises(DataError, match="A later day has written"):
        night(MONDAY, "?sslmode=disable", "public.t")
    assert postgres.sql("select day from t") == [(f"on {TUESDAY}",)]


@pytest.fixture
def chain(tmp_path):
    chain = Chain(tmp_path)
    chain.add("stage", "in.csv", output="{url: '${env:DB}', table: t, replace: all}")
    chain.add("clean", "in.csv", "after: stage")
    return chain


def test_each_database_has_its_own_days_and_publications(chain, monkeypatch):
    def use(name):
        monkeypatch.setenv("DB", f"sqlite:///{chain.folder / name}.db")

    use("dev")
    chain.alone("stage", TUESDAY)
    use("main")
    assert "has not published" in chain.held_back("clean", TUESDAY)
    assert chain.alone("stage", MONDAY).published
    monkeypatch.delenv("DB")
    assert chain.alone("clean", MONDAY).published


def test_a_day_that_the_release_noted_still_counts(chain, monkeypatch):
    monkeypatch.setenv("DB", f"sqlite:///{chain.folder}/main.db")
    (state := chain.folder / "runs" / ".state").mkdir(parents=True)
    name = hashlib.sha256(b"t in ${env:DB}").hexdigest()[:8]
    (state / f"output-{name}.json").write_text(f'{{"run_date": "{TUESDAY}"}}')
    with pytest.raises(ConfigError, match=f"was written for {TUESDAY}"):
        chain.alone("stage", MONDAY)

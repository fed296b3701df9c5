import json

PATHS = "source: in.csv\noutput: out.csv\n"


def test_scalars_keep_their_spelling(load):
    config = load(PATHS + "steps: []\ncolumns: {on: {levels: [NO, SE, 010, 1.10]}}")
    assert config.columns["on"].levels == ("NO", "SE", "010", "1.10")


def test_a_config_saved_on_windows(load):
    text = (PATHS + "steps: []\nname: blå").replace("\n", "\r\n")
    assert {load(text.encode(encoding)).name for encoding in ("utf-8-sig", "utf-16")} == {"blå"}


def test_anchors_and_merges(load):
    config = load(
        PATHS + "steps: []\ncolumns: {a: &share {min: 0, max: 1}, b: {<<: *share, max: 2}}"
    )
    assert (config.columns["b"].min, config.columns["b"].max) == ("0", "2")


def test_a_config_written_as_json(load):
    written = {"source": "a.csv", "output": "b.csv", "steps": [], "name": "😀", "notify": None}
    config = load(json.dumps(written))
    assert (config.name, config.notify) == ("😀", None)

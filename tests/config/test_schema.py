import jsonschema
import pytest
import yaml
from support import ROOT

from gapwright.config import json_schema, load_config


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_examples_fit_the_schema_and_survive_being_recorded(path, load):
    jsonschema.validate(yaml.safe_load(path.read_text()), json_schema())
    recorded = load_config(path).to_yaml()
    assert load(recorded).to_yaml() == recorded


@pytest.mark.parametrize(
    "step",
    [
        {"impute": {"x": "medain"}},
        {"impute": {"x": {"method": "mean", "k": 1}}},
        {"drop_columns": {"missing_above": 40}},
    ],
)
def test_the_schema_refuses_mistakes(step):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"source": "a.csv", "output": "b.csv", "steps": [step]}, json_schema())

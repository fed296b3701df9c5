from pathlib import Path

import pytest

from gapwright.config import load_config


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, **options):
        Path("job.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config("job.yaml", **options)

    return load

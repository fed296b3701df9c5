"""From a YAML file to a validated `Config`."""

from gapwright.config.config import Config
from gapwright.config.loader import load_config
from gapwright.config.schema import json_schema

__all__ = ["Config", "json_schema", "load_config"]

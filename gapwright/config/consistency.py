"""What one part of a config requires of another, or takes from it."""

from gapwright.config.config import Config


def with_shared_settings(config: Config) -> Config:
    """Give steps and outputs what they take from the rest of the config."""
    return config

"""Configuration: one schema, read through layers.

A bad file is an error that names its line, never a silent default. YAML is imported only when a
file's text has changed since it was last read.
"""

from stoneforge.quarry.config.layers import load_config
from stoneforge.quarry.config.schema import Config, ProviderConfig

__all__ = ["Config", "ProviderConfig", "load_config"]

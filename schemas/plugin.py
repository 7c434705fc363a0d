"""A plugin's source, as it travels to the nodes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PluginFiles:
    """A plugin's source and the local modules that it imports, so that it can travel."""

    root: str
    entry: str
    files: dict[str, str]

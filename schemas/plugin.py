"""A plugin's source, as it travels to the nodes."""

from dataclasses import dataclass

# In a job, such an object goes by this and its own name.
IN_MEMORY = "python:"


@dataclass(frozen=True)
class ModuleFile:
    """One module that a plugin may import. A namespace package has neither text nor checksum."""

    path: str
    """Where it was found: its file, or the first folder of a namespace package."""
    is_package: bool = False
    text: str | None = None
    checksum: str | None = None
    """Of a compiled module, which does not travel."""

    @property
    def is_namespace(self) -> bool:
        return self.text is None and self.checksum is None

    def relative_path(self, name: str) -> str:
        """Where the module `name` lies below a folder of the import path."""
        stem = name.replace(".", "/")
        if self.is_namespace:
            return stem
        return f"{stem}/__init__.py" if self.is_package else f"{stem}.py"


@dataclass(frozen=True)
class Pickled:
    """A component that a program gave as an object, and that no file holds."""

    content: bytes


@dataclass(frozen=True)
class PluginFiles:
    """A plugin's source and all that it imports and is not installed, so that it can travel."""

    entry: str
    """The name of the module that the job names."""
    modules: dict[str, ModuleFile]
    libraries: frozenset[str] = frozenset()
    """The installed modules that it imports, which it shares with the rest of the process."""

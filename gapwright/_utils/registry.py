"""Finding the subclasses of a base class by name, so that nobody keeps a list of them."""

import importlib
import pkgutil
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

Base = TypeVar("Base", bound=type[Any])


@dataclass
class Registry(Generic[Base]):
    """The classes that set a `name`: in a package's modules, and in its entry point group."""

    base: Base
    package: str
    """Also the name of the entry point group."""
    _broken: dict[str, str] = field(default_factory=dict)

    @cached_property
    def classes(self) -> dict[str, Base]:
        found: dict[str, Any] = {}
        for listed in pkgutil.iter_modules(importlib.import_module(self.package).__path__):
            for member in vars(importlib.import_module(f"{self.package}.{listed.name}")).values():
                if self._is_named_subclass(member):
                    found[member.name] = member
        for entry in entry_points(group=self.package):
            try:
                own = entry.load()
                if not issubclass(own, self.base) or found.setdefault(own.name, own) is not own:
                    base = self.base.__name__
                    raise TypeError(f"it must be a subclass of {base}, with a name of its own")
            except Exception as error:  # One broken package must not stop the other configs.
                self._broken[entry.name] = f"{entry.value} ({type(error).__name__}: {error})"
        return dict(sorted(found.items()))

    def _is_named_subclass(self, member: object) -> bool:
        return isinstance(member, type) and issubclass(member, self.base) and "name" in vars(member)

    def refuse_broken(self, name: str) -> None:
        """Raise a `ValueError` if a package declares this name and cannot be loaded."""
        if name not in self.classes and name in self._broken:
            raise ValueError(
                f"The {self.base.__name__.lower()} '{name}' cannot be loaded from "
                f"{self._broken[name]}. Repair that package."
            )

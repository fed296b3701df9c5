"""The `after` key: finding the configs that it names, and putting configs in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from os.path import realpath
from pathlib import Path

from gapwright._utils.phrases import listed, suggestion
from gapwright._utils.settings import Text
from gapwright.config.discovery import find_configs
from gapwright.config.outline import Outline
from gapwright.errors import ConfigError


class Catalog:
    """The datasets that `after` may name: those of one call, then those in a config's folder.

    Args:
        files: The call's configs.
        given: The call's parameters, which a name may use.
    """

    def __init__(self, files: Sequence[Path] = (), given: Mapping[str, object] | None = None):
        self.files = files
        texts = {name: str(value) for name, value in (given or {}).items()}
        self.outline = cache(partial(Outline.read, given=texts))
        self._configs_in = cache(_configs_in)

    def upstream_of(self, dataset: Outline) -> dict[str, Path]:
        """Return the config of each dataset that this one names under `after`.

        Raises:
            ConfigError: A name is unknown or ambiguous, or leads back to this dataset.
        """
        found = {str(name): self._find(name, dataset).file for name in dataset.after}
        for chain in self._chains(dataset):
            if realpath(chain[-1].file) == realpath(dataset.file):
                cycle = " after ".join(f"'{each.name}'" for each in (dataset, *chain))
                raise dataset.after[0].error(
                    f"These wait for each other, so none can start: {cycle}. Remove one of them "
                    "from after."
                )
        return found

    def ancestors(self, dataset: Outline) -> list[Outline]:
        """List all that a dataset waits for, directly or not, nearest first."""
        return [chain[-1] for chain in self._chains(dataset)]

    def in_order(self) -> list[Path]:
        """List the call's configs as given, but each after those that it waits for."""
        if len(self.files) < 2:
            return list(self.files)
        ancestors = {file: self.ancestors(self.outline(file)) for file in self.files}
        by_real_path = {realpath(file): file for file in self.files}
        ordered: list[Path] = []
        for file in self.files:
            earlier = filter(None, (by_real_path.get(realpath(a.file)) for a in ancestors[file]))
            # A dataset has more ancestors than any of them has.
            ordered += [*sorted(earlier, key=lambda each: len(ancestors[each])), file]
        return sorted(self.files, key=ordered.index)

    def _chains(self, dataset: Outline) -> Iterator[list[Outline]]:
        """Yield the shortest way to each ancestor. Another config's faults are its own to tell."""
        queue, seen = [[dataset]], set()
        for chain in queue:
            for name in chain[-1].after:
                with suppress(ConfigError):
                    if (earlier := self._find(name, chain[-1])).file not in seen:
                        seen.add(earlier.file)
                        queue.append([*chain, earlier])
                        yield queue[-1][1:]

    def _find(self, name: Text, asking: Outline) -> Outline:
        known: list[Outline] = []
        for beside in (False, True):
            files = self._configs_in(asking.file.parent) if beside else self.files
            known += map(self.outline, files)
            found = list(
                {realpath(each.file): each for each in known if each.name == name}.values()
            )
            if len(found) > 1:
                twins = listed([str(each.file) for each in found])
                raise name.error(
                    f"Several configs are named '{name}': {twins}. Rename all but one."
                )
            if found:
                return found[0]
        others = [each.name for each in known if each.name != asking.name]
        raise name.error(
            f"No dataset is named '{name}'. Its config must be in this one's folder, or be named "
            f"in the same command. {suggestion(name, others)}"
        )


def _configs_in(folder: Path) -> list[Path]:
    with suppress(ConfigError):
        return find_configs([folder])
    return []

"""A factor whose levels are merged into a few groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import ClassVar

from regmodel.design.products import Names
from regmodel.design.terms import Factor

# In characters. A column's name lists levels up to this length, and then counts the rest.
_LONGEST_LIST = 24


@dataclass(frozen=True)
class Merged(Factor):
    """A dummy for each group of levels but the `baseline`. `dummies` gives the group of each of `levels`."""

    dummies: tuple[int, ...] = field(kw_only=True)
    kind: ClassVar[str] = "merged"
    is_plain: ClassVar[bool] = False

    @classmethod
    def of(cls, factor: Factor, reference: Sequence[str], groups: Sequence[Sequence[str]], names: Names) -> "Merged":
        """Any level of the factor that is in no group joins the reference."""
        name = names.claim(f"merge({factor.source})")
        columns = tuple(names.claim(f"{name}[{shortened(group)}]") for group in groups)
        levels = tuple(level for group in groups for level in group)
        placed = {*reference, *levels}
        baseline = (*reference, *(level for level in (*factor.baseline, *factor.levels) if level not in placed))
        dummies = tuple(place for place, group in enumerate(groups) for _ in group)
        return cls(name, columns, factor.source, levels, tuple(dict.fromkeys(baseline)), factor.gap, dummies=dummies)

    @property
    def groups(self) -> list[list[str]]:
        """The levels of each column."""
        groups: list[list[str]] = [[] for _ in self.columns]
        for level, dummy in zip(self.levels, self.dummies, strict=True):
            groups[dummy].append(level)
        return groups

    @property
    def aliases(self) -> tuple[str, ...]:
        return ()

    @property
    def plain_name(self) -> str:
        return self.source

    @property
    def knows_every_level(self) -> bool:
        return True

    def dummy_of_each_level(self) -> dict[str, int]:
        return dict(zip(self.levels, self.dummies, strict=True)) | dict.fromkeys(self.baseline, -1)

    def keeping(self, keep: Sequence[bool]) -> "Merged":
        groups = list(compress(self.groups, keep))
        levels = tuple(level for group in groups for level in group)
        return replace(
            self,
            columns=tuple(compress(self.columns, keep)),
            levels=levels,
            baseline=(*self.baseline, *(level for level in self.levels if level not in levels)),
            dummies=tuple(place for place, group in enumerate(groups) for _ in group),
        )


def shortened(levels: Sequence[str]) -> str:
    """Such as "a, b" or "north, east, +12"."""
    if len(", ".join(levels)) <= _LONGEST_LIST:
        return ", ".join(levels)
    named = 1
    while len(", ".join(levels[: named + 1])) + len(", +00") <= _LONGEST_LIST:
        named += 1
    return ", ".join([*levels[:named], f"+{len(levels) - named}"]) if named < len(levels) else levels[0]

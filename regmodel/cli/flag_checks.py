"""What can be refused from the flags alone, before any table is read."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from regmodel.errors import RegmodelError, unknown_name
from regmodel.files import check_writable
from regmodel.options import Options
from regmodel.registry import BACKENDS, LOSSES


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse a path that cannot be written, or that would overwrite another file of this run."""
    taken = {Path(path).expanduser().resolve() for path in inputs if path is not None and path != "-"}
    for path in filter(None, outputs):
        target = check_writable(path)
        if target in taken:
            raise RegmodelError(f"{str(path)!r} is also an input or another output of this command. Give another path.")
        taken.add(target)


def check_table_format(path: Path | None) -> None:
    """Refuse a --table whose suffix is of no format that can be written."""
    if path:
        from regmodel.report.writing import writer_for

        writer_for(path)


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse a value that is out of range, and a misspelt loss, backend or transform."""
    given = dict(options)
    if given.get("random_state") is None:  # with --seed none, the estimator draws one
        given.pop("random_state", None)
    Options.checked(**given)
    if options["loss"] is not None:
        LOSSES.require(options["loss"])
    backend = options.get("backend", "auto")
    # Only Pyomo can say which solvers it knows.
    if backend != "auto" and not backend.startswith("pyomo:"):
        BACKENDS.require(backend)
    if options["transforms"] not in (None, "auto"):
        _check_transforms(options["transforms"])


def _check_transforms(transforms: list[str] | dict[str, list[str]]) -> None:
    from regmodel.design.encoding import TRANSFORMS

    lists = transforms.values() if isinstance(transforms, dict) else [transforms]
    for names in lists:
        for name in names:
            if name not in TRANSFORMS:
                raise unknown_name("transform", name, TRANSFORMS)

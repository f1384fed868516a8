"""From --include, --exclude, --group and a --rules file to rules.

This takes two steps, since the rules' classes need Pyomo: `ask_for_rules` reads and checks what it can without them,
and `make_rules` makes them.
"""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from regmodel.cli.flags import RuleFlags, names
from regmodel.errors import RegmodelError, listing, unknown_name
from regmodel.registry import RULES

if TYPE_CHECKING:
    from regmodel.constraints import Constraint


class RuleRequest(NamedTuple):
    """The name of a rule's class, and its fields. `origin` tells where in a file it stands, and is "" for a flag."""

    kind: str
    arguments: dict[str, Any]
    origin: str = ""


def ask_for_rules(given: RuleFlags) -> list[RuleRequest]:
    requests = []
    if names(given.include):
        requests.append(RuleRequest("Include", {"terms": names(given.include)}))
    if names(given.exclude):
        requests.append(RuleRequest("Exclude", {"terms": names(given.exclude)}))
    for group in given.group or ():
        requests.append(RuleRequest("Group", {"terms": names([group])}))
    requests += _directions(given.increasing, given.decreasing)
    if given.rules:
        requests += _requests_in(given.rules)
    return requests


def _directions(increasing: list[str] | None, decreasing: list[str] | None) -> list[RuleRequest]:
    both = set(names(increasing)) & set(names(decreasing))
    if both:
        raise RegmodelError(f"{listing(sorted(both))} is in both --increasing and --decreasing. Keep it in one.")
    columns = dict.fromkeys(names(increasing), "increasing") | dict.fromkeys(names(decreasing), "decreasing")
    return [RuleRequest("Monotone", {"columns": columns})] if columns else []


def make_rules(requests: Iterable[RuleRequest]) -> list["Constraint"]:
    rules = []
    for request in requests:
        with _errors_from(request.origin):
            kind = RULES.load(request.kind)
            _check_fields(kind, request.arguments)
            rules.append(kind(**request.arguments))
    return rules


def _requests_in(path: Path) -> Iterator[RuleRequest]:
    """One rule for each [[rule]] table: `type` names its class, and the other keys are its fields."""
    for place, table in enumerate(_rule_tables(path), start=1):
        origin = f"Rule {place} in {str(path)!r}"
        kind = table.pop("type", None)
        with _errors_from(origin):
            if not isinstance(kind, str):
                raise RegmodelError(
                    f'It has no type. Add a line such as type = "AtMost"; the types are {", ".join(RULES.names())}.'
                )
            RULES.require(kind)
        yield RuleRequest(kind, table, origin)


def _rule_tables(path: Path) -> list[dict[str, Any]]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RegmodelError(f"Cannot read the rules in {str(path)!r}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise RegmodelError(
            f"{str(path)!r} is not valid TOML in UTF-8: {error}. Correct it and save it as UTF-8."
        ) from error
    tables = document.pop("rule", [])
    are_tables = isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
    if document or not are_tables:
        raise RegmodelError(
            f'{str(path)!r} must hold only [[rule]] tables, each starting with a line such as type = "AtMost".'
        )
    return list(tables)


def _check_fields(kind: Any, arguments: dict[str, Any]) -> None:
    """Name a misspelt or a missing field, in the words of the file and not in those of a Python call."""
    if not is_dataclass(kind):
        return
    known = {field.name: field for field in fields(kind) if field.init}
    for name in arguments:
        if name not in known:
            raise unknown_name("field", name, known)
    for name, field in known.items():
        has_default = field.default is not MISSING or field.default_factory is not MISSING
        if name not in arguments and not has_default:
            raise RegmodelError(f"The field {name!r} is missing. Add a line `{name} = ...`.")


@contextmanager
def _errors_from(origin: str) -> Iterator[None]:
    """Say which rule of a file an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not origin:
            raise
        raise RegmodelError(f"{origin}: {error}") from error

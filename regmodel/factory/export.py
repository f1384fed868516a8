"""A Pyomo model as an LP file, with names that a person can read and any solver accepts."""

import re
from typing import Any

import pyomo.core as pyo
from pyomo.repn.plugins.lp_writer import LPWriter

from regmodel.errors import RegmodelError
from regmodel.files import StrPath, replacing


def write_lp(model: pyo.ConcreteModel, path: StrPath) -> None:
    if model.objective.expr.polynomial_degree() is None:
        raise RegmodelError(
            "The LP format cannot hold this loss's exp and log. Take the Pyomo model from build_model instead."
        )
    taken: set[str] = set()

    def label(item: Any) -> str:
        owner, index = item.parent_component().name, item.index()
        name = stem = re.sub(r"[^A-Za-z0-9]", "_", owner) + ("" if index is None else f"({_plain(index)})")
        while name in taken:
            name = f"{stem}_{len(taken)}{'_' * (len(name) - len(stem))}"
        taken.add(name)
        return name

    with replacing(path) as scratch, scratch.open("w", encoding="ascii") as stream:
        LPWriter().write(model, stream, labeler=label)


def _plain(index: object) -> str:
    return re.sub(r"[^A-Za-z0-9]", "_", str(index))[:150]

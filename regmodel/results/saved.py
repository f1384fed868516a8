"""A model's saved form: plain, versioned JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import Field, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

import regmodel
from regmodel.design.bins import Bins
from regmodel.design.calendar import Season, Trend
from regmodel.design.curves import Polynomial, Spline
from regmodel.design.frames import array_names
from regmodel.design.merged import Merged
from regmodel.design.terms import Factor, MissingIndicator, Numeric, Product, Term, Transform
from regmodel.errors import RegmodelError
from regmodel.families.link import LOG, LOGIT
from regmodel.files import StrPath, write_text
from regmodel.inference.rows import Rows
from regmodel.results.soundness import check_shapes, check_values
from regmodel.wording import Wording

FORMAT = 8
_KIND = "regmodel model"
_TERMS = (Numeric, Transform, Factor, Merged, Bins, Product, MissingIndicator, Polynomial, Spline, Trend, Season)
_TERM_KINDS = {kind.kind: kind for kind in _TERMS}
Record = TypeVar("Record")


def plain(value: Any, infinity: Any = None) -> Any:
    """A value as JSON's own types. JSON has no infinity, so `infinity` stands in; other objects become text."""
    if is_dataclass(value):
        kind = {"kind": value.kind} if isinstance(value, Term) else {}
        return kind | {item.name: plain(getattr(value, item.name), infinity) for item in _saved_fields(value)}
    if isinstance(value, dict):
        return {str(key): plain(item, infinity) for key, item in value.items()}
    if isinstance(value, Sequence | set | frozenset | np.ndarray) and not isinstance(value, str | bytes):
        return [plain(item, infinity) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return infinity if value > 0 else None
    return value if isinstance(value, str | int | float | None) else str(value)


def _saved_fields(record: Any) -> list[Field[Any]]:
    return [item for item in fields(record) if not item.name.startswith("_")]


def write(model: Any, path: StrPath) -> None:
    document = {"kind": _KIND, "format": FORMAT, "written_by": regmodel.__version__, "model": plain(model, "inf")}
    write_text(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


def read(path: StrPath, model_type: type[Record]) -> Record:
    """A model of any format so far. The file may have been edited, so each type, shape and word in it is checked."""
    name = repr(str(path))
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise RegmodelError(f"Cannot read {name}: {error.strerror}. Give the path of a saved model.") from error
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("kind") != _KIND:
        raise RegmodelError(f"{name} is not a saved model, or was cut short. Write one with --save or model.save().")
    if document.get("format") not in range(1, FORMAT + 1):
        raise RegmodelError(
            f"{name} has format {document.get('format')!r}, and this version reads up to {FORMAT}. Upgrade regmodel."
        )
    try:
        stored = document["model"]
        for migrate in _MIGRATIONS[int(document["format"]) - 1 :]:
            stored = migrate(stored)
        model = _restore(stored, model_type, "model")
        check_shapes(model)
        check_values(model)
    except (KeyError, TypeError, OverflowError, RecursionError) as error:
        raise RegmodelError(f"The saved model {name} is damaged ({error}). Fit and save it again.") from error
    return model


def _from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no `na_values` and no degrees of freedom, and did not say whether x0, x1, ... were real names."""
    if model["confirmation"]:
        for estimate in model["confirmation"]["estimates"]:
            estimate["freedom"] = None
    return model | {"named": tuple(model["inputs"]) != array_names(len(model["inputs"])), "na_values": []}


def _from_format_2(model: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had no ridge term, no way to fill a missing value, and no intervals but the confirmation.

    Every model had an intercept, and one of two losses, whose words it did not store.
    """
    wordings = {
        "ls": Wording("least squares"),
        "lms": Wording("least median of squares", "Median residual", "robust", "compares median errors", True),
    }

    def term(old: dict[str, Any]) -> dict[str, Any]:
        sides = {side: term(old[side]) for side in ("left", "right") if side in old}
        return {"fill": None, "gap": None, "centred": [True, True]} | old | sides

    added = {"l2": 0.0, "fit_intercept": True, "wording": plain(wordings[model["loss"]]), "unseen": "error"}
    added |= {"estimates": [], "cautions": [], "ranges": [], "fitting_rows": None, "target_scale": None}
    return model | added | {"recipe": list(map(term, model["recipe"]))}


def _from_format_3(model: dict[str, Any]) -> dict[str, Any]:
    """Format 3 had only linear models of independent rows."""
    added: dict[str, Any] = {"link": "", "classes": [], "infinite": [], "is_firth": False}
    added |= dict.fromkeys(("offset", "dispersion", "auc", "brier"))
    spread = model["spread"]
    if spread:
        added["spread"] = spread | {"mean_weight": spread["total_weight"] / (model["n_rows"] or 1)}
    return model | added | {"rows": plain(Rows()), "wording": model["wording"] | {"measure": "R²"}}


def _from_format_4(model: dict[str, Any]) -> dict[str, Any]:
    """Format 4 had no trend, season, forecast or guess. Its spread was that of the whole error, with no parts."""
    spread = model["spread"] and model["spread"] | {"shared": 0.0, "calendar": 0.0, "fitted": 0.0, "times": 0}
    shares = {"group_share": 0.0, "shock_share": 0.0, "lasting_share": float(bool(model["rows"]["autocorrelation"]))}
    return model | {"spread": spread, "rows": model["rows"] | shares, "clock": None, "forecast": None, "guesses": []}


def _from_format_5(model: dict[str, Any]) -> dict[str, Any]:
    """Format 5 held no term at its end values, and had intervals only for a curve's own coefficients."""

    def term(old: dict[str, Any]) -> dict[str, Any]:
        return old | {"held": None} | {side: term(old[side]) for side in ("left", "right") if side in old}

    confirmation = model["confirmation"] and model["confirmation"] | {"curve_estimates": []}
    return model | {"recipe": list(map(term, model["recipe"])), "curve_estimates": [], "confirmation": confirmation}


def _from_format_6(model: dict[str, Any]) -> dict[str, Any]:
    """Format 6 absorbed nothing, and kept no profile of its columns. Only a panel's test rows shared their groups."""
    is_panel = None not in (model["rows"]["groups"], model["rows"]["time"])
    confirmation = model["confirmation"] and model["confirmation"] | {"apart": not is_panel}
    return model | {"absorbed": [], "profiles": [], "is_chosen": True, "confirmation": confirmation}


def _from_format_7(model: dict[str, Any]) -> dict[str, Any]:
    """Format 7 had two links, whose formulas and words it did not store, and no exposure, trials or frequency."""
    formula, usual_loss, kind, quantity, ratio = {
        "": ("", model["loss"], "linear", "", ""),
        "logit": (LOGIT.formula, "logistic", "logistic", "odds", "odds ratio"),
        "log": (LOG.formula, "poisson", "Poisson", "mean", "rate ratio"),
    }[model["link"]]
    words = {"kind": kind if model["loss"] == usual_loss else model["loss"], "quantity": quantity, "ratio": ratio}
    added = dict.fromkeys(("power", "exposure", "trials", "frequency"))
    return model | added | {"link_formula": formula, "wording": model["wording"] | words}


_MIGRATIONS = (
    _from_format_1,
    _from_format_2,
    _from_format_3,
    _from_format_4,
    _from_format_5,
    _from_format_6,
    _from_format_7,
)


def _restore(value: Any, kind: Any, where: str) -> Any:
    """`value` as the annotated type `kind`. Anything that does not fit is a TypeError."""
    options = get_args(kind)
    if get_origin(kind) is UnionType:
        return None if value is None else _restore(value, options[0], where)
    if kind is Any:
        return tuple(value) if isinstance(value, list) else value
    if get_origin(kind) is tuple and isinstance(value, list):
        kinds = [options[0]] * len(value) if options[-1] is Ellipsis else options
        if len(kinds) == len(value):
            return tuple(_restore(item, item_kind, where) for item, item_kind in zip(value, kinds, strict=True))
    elif is_dataclass(kind) and isinstance(value, dict):
        record: Any = _TERM_KINDS[value["kind"]] if kind is Term else kind
        hints = get_type_hints(record)
        names = [item.name for item in _saved_fields(record)]
        return record(**{name: _restore(value[name], hints[name], name) for name in names})
    elif kind is float and (type(value) in (int, float) or value == "inf"):
        return float(value)
    elif type(value) is kind:
        return value
    raise TypeError(f"{where} cannot be {value!r:.40}")

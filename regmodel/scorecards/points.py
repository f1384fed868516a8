"""A logistic model of bins and factors, scaled to whole points.

    score = base + double * log2(odds against the event / odds)

So the safer a row, the more points it has. The log odds are a sum over the terms, and so is the score.
"""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from regmodel import Model, RegmodelError
from regmodel.kit import target_title

#: The term of the line that every row gets.
BASE = "(base)"
# Far more points than any card has, and few enough for a float to count them exactly.
_MOST_POINTS = 1e9


@dataclass(frozen=True)
class Scale:
    """A score of `base` stands for `odds` to 1 against the event, and each `double` more points double those odds."""

    base: float = 600
    odds: float = 50
    double: float = 20

    def __post_init__(self) -> None:
        for name, least in (("base", -_MOST_POINTS), ("odds", 0), ("double", 0)):
            value = getattr(self, name)
            if not isinstance(value, Real) or isinstance(value, bool) or not least < float(value) < _MOST_POINTS:
                raise RegmodelError(
                    f"{name} (--{name}) is a number above {least:,.0f} and below {_MOST_POINTS:,.0f}, not {value!r}."
                )

    @property
    def per_log_odds(self) -> float:
        """The points that a rise of 1 in the event's log odds costs."""
        return self.double / math.log(2)

    @property
    def at_even_odds(self) -> float:
        return self.base - self.per_log_odds * math.log(self.odds)

    def probability(self, score: np.ndarray) -> np.ndarray:
        return np.asarray(special.expit((self.at_even_odds - score) / self.per_log_odds))


def points_table(model: Model, scale: Scale) -> pd.DataFrame:
    """See `Model.points`. Each term's riskiest bin has 0 points, and the base line has the rest."""
    _require_log_odds(model)
    table = model.bin_effects()
    by_term = table.groupby("term", sort=False)
    exact = scale.per_log_odds * (by_term.effect.transform("max") - table.effect)
    # Bins that a rule has tied differ by round-off, which must not part them.
    whole = exact.round(6).round()
    errors = (whole - exact).groupby(table.term)
    least, most = errors.min().sum(), errors.max().sum()
    exact_base = scale.at_even_odds - scale.per_log_odds * (model.intercept + by_term.effect.max().sum())
    # The base is rounded so as to centre the errors of the other lines.
    base = round(exact_base - (least + most) / 2)
    worst = max(abs(base - exact_base + least), abs(base - exact_base + most))
    lines = [(BASE, "", base), *zip(table.term, table.bin, map(int, whole), strict=True)]
    card = pd.DataFrame(lines, columns=["term", "bin", "points"])
    # A shift of d in the log odds moves a probability most where it straddles 1/2, and there by tanh(d / 4).
    rounding = math.tanh(worst / scale.per_log_odds / 4)
    card.attrs = {"rounding": rounding, "note": _note(model, scale, worst, rounding)}
    return card


def _require_log_odds(model: Model) -> None:
    if model.link != "logit":
        raise RegmodelError("Points stand for log odds, so they need a logistic model. Fit a HolisticClassifier.")
    if any(part is not None for part in (model.offset, model.exposure, model.forecast)):
        raise RegmodelError(
            "A card has no line for an offset, or for the forecast of a lasting error. Fit without the offset, and "
            "with time=False."
        )
    if model.infinite and not model.is_firth:
        raise RegmodelError(
            "Separation makes some coefficients infinite, so they have no points. Fit a HolisticClassifier, whose "
            "coefficients are finite."
        )


def _note(model: Model, scale: Scale, worst: float, rounding: float) -> str:
    described = model.to_dict()
    note = (
        f"A row's score is the base plus the points of its bin in each term. A score of {scale.base:g} stands for "
        f"odds of {scale.odds:g} to 1 against {target_title(described)}, and every {scale.double:g} more points "
        f"double those odds. Rounding moves a score by at most {worst:.2f} points, and a probability by at most "
        f"{rounding:.2g}."
    )
    if any(described["guessed_from"].values()):
        note += " The model guesses a missing level from the row's other columns, and the card takes the average one."
    return note

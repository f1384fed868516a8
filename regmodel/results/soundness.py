"""Whether a model that was read from a file, which may have been edited, is one that a fit could have made."""

from typing import Any

import numpy as np

from regmodel.design.bins import Bins
from regmodel.design.calendar import CYCLES, Season, Trend
from regmodel.design.curves import Polynomial, Spline
from regmodel.design.guesses import Guess
from regmodel.design.merged import Merged
from regmodel.design.terms import FUNCTIONS, Factor, Measured, Product, Term
from regmodel.errors import RegmodelError
from regmodel.families.link import link_of
from regmodel.report.formatting import CRITERION_TITLES
from regmodel.results.drift import Profile
from regmodel.results.fixed_effects import FixedEffects


def check_shapes(model: Any) -> None:
    """Raise a TypeError unless the model's parts are of sizes that go together."""
    if not all(map(_is_sound, model.recipe)) or len(model.columns) != model.size:
        raise TypeError("its terms and coefficients do not match")
    if not np.isfinite([model.intercept, *model.coefficients]).all():
        raise TypeError("a coefficient is not finite")
    test_estimates = model.confirmation.estimates if model.confirmation else ()
    counts = {len(model.estimates), len(test_estimates)}
    measured = {leaf.source for term in model.recipe for leaf in term.leaves() if isinstance(leaf, Measured)}
    with_ranges = {name for name, *_ in model.ranges}
    if not counts <= {0, model.size + model.fit_intercept} or not with_ranges <= measured:
        raise TypeError("its estimates or ranges do not match its terms")
    if not all(map(_is_sound_guess, model.guesses)):
        raise TypeError("a guess of missing values does not match its columns")
    if not all(map(_are_sound_effects, model.absorbed)):
        raise TypeError("its absorbed effects do not match their levels")
    read = {leaf.source for term in model.recipe for leaf in term.leaves()}
    if not all(profile.source in read and _is_sound_profile(profile) for profile in model.profiles):
        raise TypeError("a column's profile does not match its bins")
    forecast = model.forecast
    if forecast and (model.clock is None or len(forecast.of_columns) != model.size):
        raise TypeError("its forecast does not match its terms")
    spread = model.spread
    if spread is None:
        return
    is_ragged = len(set(map(len, spread.whitener))) > 1
    if is_ragged or len(spread.centre) != model.size or len(spread.whitener) != model.size:
        raise TypeError("its intervals do not match its coefficients")


def check_values(model: Any) -> None:
    """Raise a TypeError for a word that no model has, or a figure that none can have."""
    words = {
        "criterion": (None, *CRITERION_TITLES),
        "status": ("optimal", "feasible"),
        "unseen": ("error", "reference", "blank"),
    }
    _check_link(model)
    if model.target_scale and model.target_scale.function not in ("log", "sqrt"):
        raise TypeError("its target's function is unknown")
    unknown = [name for name, known in words.items() if getattr(model, name) not in known]
    if unknown:
        raise TypeError(f"its {unknown[0]} {getattr(model, unknown[0])!r:.40} is unknown")
    if (model.clock and not model.clock.step > 0) or (model.forecast and not abs(model.forecast.autocorrelation) < 1):
        raise TypeError("its times have no step, or its errors never decay")
    spread = model.spread
    if spread is None:
        return
    amounts = (spread.freedom, spread.total_weight, spread.mean_weight, model.n_rows)
    if not (
        min(spread.variance, spread.shared, spread.calendar, spread.fitted) >= 0
        and all(amount > 0 for amount in amounts)
    ):
        raise TypeError("its intervals rest on a negative variance, or on no rows")


def _check_link(model: Any) -> None:
    has_classes = model.link == "logit" and model.trials is None
    class_counts = {2} if has_classes else {0} if model.link in ("", "log") else {0, 2}
    if len(model.classes) not in class_counts or not model.wording.measure or (model.wording.ratio and not model.link):
        raise TypeError("its classes or its words do not match its link")
    if model.power is not None and not 1 <= model.power <= 2:
        raise TypeError("its power is not from 1 to 2")
    try:
        if model.link:
            link_of(model.link, model.link_formula).require_rising()
    except RegmodelError as error:
        raise TypeError(f"its link cannot have the formula {model.link_formula!r:.60}") from error


def _is_sound(term: Term) -> bool:
    """Whether a term has just the constants that it takes to make its columns."""
    if isinstance(term, Product):
        has_centres = (len(term.left_centres), len(term.right_centres)) == (term.left.width, term.right.width)
        has_pairs = 0 < len(term.pairs) == term.width
        pairs_exist = all(0 <= i < term.left.width and 0 <= j < term.right.width for i, j in term.pairs)
        return has_centres and has_pairs and pairs_exist and _is_sound(term.left) and _is_sound(term.right)
    if isinstance(term, Measured) and term.held is not None and not term.held[0] <= term.held[1]:
        return False
    if isinstance(term, Merged):
        has_groups = len(term.dummies) == len(term.levels) and set(term.dummies) == set(range(term.width))
        return has_groups and len(term.baseline) > 0
    if isinstance(term, Factor):
        return len(term.levels) == term.width and len(term.baseline) > 0
    if isinstance(term, Bins):
        return _are_sound_bins(term)
    if isinstance(term, Spline):
        has_knots = term.width > 1 and len(term.knots) == term.width + 1
        return has_knots and bool(np.isfinite(term.knots).all() and min(np.diff(term.knots)) > 0)
    if isinstance(term, Season):
        return len(term.cycles) == len(term.places) == len(term.shares) == term.width and set(term.cycles) <= set(
            CYCLES
        )
    if isinstance(term, Trend):
        return term.width == 1 and term.length > 0 and term.clock.step > 0
    if isinstance(term, Polynomial):
        return term.width > 1
    return term.width == 1 and getattr(term, "function", "log") in FUNCTIONS


def _are_sound_bins(term: Bins) -> bool:
    if not term.cuts or not np.isfinite(term.cuts).all() or (np.diff(term.cuts) <= 0).any():
        return False
    bins = range(len(term.labels))
    return len(bins) == term.width + 1 and term.reference in bins and term.if_missing in (None, *bins)


def _is_sound_guess(guess: Guess) -> bool:
    count = len(guess.targets) + len(guess.helpers)
    if not guess.targets or {len(guess.mean), len(guess.covariance), *map(len, guess.covariance)} != {count}:
        return False
    variances = np.diagonal(guess.covariance)
    return bool(np.isfinite([guess.mean, *guess.covariance]).all() and (variances[len(guess.targets) :] > 0).all())


def _are_sound_effects(factor: FixedEffects) -> bool:
    has_one_of_each = len(factor.levels) == len(factor.effects) == len(factor.weights) > 0
    return has_one_of_each and bool(np.isfinite(factor.effects).all()) and min(factor.weights) > 0


def _is_sound_profile(profile: Profile) -> bool:
    has_every_bin = len(profile.counts) == len(profile.edges) + len(profile.levels) + 2
    return has_every_bin and min(profile.counts) >= 0 and sum(profile.counts) > 0

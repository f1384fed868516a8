"""Whether a choice can be relied on: if any model was found, how it validated, and what cut its work short."""

from regmodel.errors import listing
from regmodel.selection.outcome import Outcome

# Below so many fitting rows, or so many groups of them, only strong effects can be told from chance.
_FEW_ROWS = 60
_FEW_GROUPS = 20
# A validation R² that a model with no terms cannot have by itself.
_WORTH_MODELLING = 0.05


def verdict_of(outcome: Outcome) -> str:
    """What to say if the model with no terms has won, and otherwise nothing."""
    best, *runners_up = outcome.models
    calendar = outcome.setup.sample.calendar
    if set(best.terms) - calendar:
        return ""
    if best.clock and len(calendar) == len(outcome.setup.sample.terms):
        return ""  # a series with no other column has nothing to choose from
    if outcome.setup.design.y_is_constant:
        return f"No reliable model was found: {best.target!r} is constant on the fitting rows."
    baseline = listing(best.terms) if calendar else "the mean" if best.forecast is None else "the target's own past"
    opening = f"No reliable model was found: no set of terms that passes the checks is clearly better than {baseline}."
    if runners_up:
        return f"{opening} The best runner-up is model 2, with {listing(runners_up[0].terms)}."
    failures = [*outcome.decision.choice.grid.failures, *outcome.decision.inspector.failures.values()]
    return f"{opening} The best runner-up failed a check: {failures[0].reason}." if failures else opening


def reliability_cautions(outcome: Outcome) -> list[str]:
    cautions = []
    if outcome.decision.interrupted:
        cautions.append(
            "The proofs were interrupted. These are the best models so far; those marked feasible are unproven."
        )
    if outcome.decision.choice.grid.timed_out:
        cautions.append(
            "The time limit cut the search short, so a better model may exist. Raise time_limit (--time-limit)."
        )
    if outcome.setup.sample.absorbed and len(outcome.setup.split.test) and outcome.models[0].test_r2 is None:
        cautions.append(
            "The absorbed effects leave nothing of the test rows, so those test nothing. Give each level several of "
            "them, or score the saved model on them with evaluate."
        )
    return [*cautions, *_poor_validation(outcome), *_too_few_rows(outcome)]


def limit_notes(outcome: Outcome) -> list[str]:
    """On the figures that the fit could not work out, or must not show."""
    setup, assessment = outcome.setup, outcome.assessment
    notes = []
    if not setup.k_max.exact:
        notes.append(
            f"k_max = {setup.k_max.columns} is an upper bound: the correlated pairs are too entangled to count."
        )
    if assessment is None and outcome.decision.needs_every_row:
        notes.append("The model needs nearly every row of the table, so none can be left out to validate it.")
    elif assessment is None and not outcome.decision.interrupted:
        notes.append("The time limit left no time to validate the model. Raise time_limit (--time-limit).")
    if assessment is not None and assessment.is_optimistic:
        measure = outcome.models[0].wording.measure
        if len(setup.split.test):
            remedy = f"Test {measure} is the measure."
        else:
            remedy = "Set test_size (--test-size) above 0 for a fair measure."
        notes.append(
            f"The fitting rows chose which terms to try, so validation {measure} would flatter them and is not "
            f"shown. {remedy}"
        )
    return notes


def _poor_validation(outcome: Outcome) -> list[str]:
    assessment, model = outcome.assessment, outcome.models[0]
    if assessment is None or assessment.losses is None or outcome.is_exact:
        return []
    measure = model.wording.measure
    row = assessment.lone_row
    if row is not None:
        return [
            f"Validation {measure} rests on one row: the error on {outcome.setup.sample.table.row_name(row)} alone "
            f"takes {assessment.losses[row]:.3g} off it."
        ]
    if set(model.terms) - outcome.setup.sample.calendar and assessment.r2 <= 0:
        baseline = "the mean" if model.rows.time is None else "the time alone"
        return [f"In validation the choice predicted no better than {baseline}: its {measure} is {assessment.r2:.3f}."]
    if not model.size and assessment.r2 > _WORTH_MODELLING:
        return [
            f"Validation {measure} is that of the whole choice, which in some folds kept terms that predicted well. "
            "So an effect may be real, though these rows cannot confirm it. To see it, Include its term (--include)."
        ]
    return []


def _too_few_rows(outcome: Outcome) -> list[str]:
    setup, split = outcome.setup, outcome.setup.split
    rows = setup.sample.count(split.fitting)
    if rows < _FEW_ROWS:
        remedy = " Fit them all with test_size=0 (--test-size 0)." if len(split.test) else ""
        return [
            f"The table is small: below {_FEW_ROWS} fitting rows no choice of terms is reliable, "
            f"and there are {rows:.0f}.{remedy}"
        ]
    groups = setup.dependence.count(setup.sample, split.fitting)
    if groups < min(_FEW_GROUPS, len(split.fitting)):
        return [
            f"The fitting rows are in only {groups} groups, so for a column that varies mostly between them, or "
            "mostly within a few of them, only a strong effect can be told from chance."
        ]
    return []

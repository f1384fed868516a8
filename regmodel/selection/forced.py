"""Terms that the rules force into every model. How collinear they are among themselves is the analyst's own choice."""

from math import isfinite

from regmodel.constraints.expertise import Exclude
from regmodel.design.relations import forms_by_column
from regmodel.design.roles import names_in
from regmodel.errors import listing
from regmodel.factory.rules import with_rules
from regmodel.inference.conditioning import condition_number, largest_correlation, units_of
from regmodel.model.candidate import Candidate
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.numerics.term_constraints import IN
from regmodel.options import Options


def exempt_terms(constraints: LinearConstraints) -> tuple[str, ...]:
    """The forced terms, to be exempt from `max_correlation` and `max_condition` among themselves.

    There are none if one of them is a combination of the others, since their coefficients would then mean nothing.
    """
    design = constraints.design
    state = constraints.implied() if constraints.parts else None
    if state is None:
        return ()
    forced = state == IN
    other_forms = []
    for first, *others in _forced_in_some_form(constraints):
        if not (forced & design.mask_of([first, *others])).any():
            forced |= design.mask_of([first])
            other_forms += others
    units = units_of(design, forced, constraints.groups)
    if len(units) < 2 or not isfinite(condition_number(design, units)):
        return ()
    return (*design.names_of(forced), *other_forms)


def _forced_in_some_form(constraints: LinearConstraints) -> list[list[str]]:
    """The forms of each column that no model can do without, as under AtLeast(["age"])."""
    named = names_in(constraints.rules)
    families = (forms for column, forms in forms_by_column(constraints.design.terms).items() if column in named)
    return [forms for forms in families if with_rules(constraints, [Exclude(forms)]).implied() is None]


def exemption_notes(candidate: Candidate, options: Options) -> list[str]:
    """What to say of a model that passed the checks, and is beyond an option's limit through its forced terms."""
    design = candidate.problem.design
    forced = [name for name in candidate.terms if candidate.checker.is_forced(name)]
    units = units_of(design, design.mask_of(forced), candidate.problem.constraints.groups)
    if len(units) < 2:
        return []
    beyond = []
    correlation = largest_correlation(design, units)
    if options.max_correlation is not None and correlation > options.max_correlation:
        beyond.append(f"They correlate at up to {correlation:.2f}, and max_correlation is {options.max_correlation:g}.")
    condition = condition_number(design, candidate.units)
    if options.max_condition is not None and condition > options.max_condition:
        beyond.append(
            f"They raise the condition number to {condition:.3g}, and max_condition is {options.max_condition:g}."
        )
    if not beyond:
        return []
    opening = f"The forced terms {listing(forced, 12)} are exempt from the limits on collinearity among themselves."
    return [" ".join([opening, *beyond, "Their separate effects are harder to tell apart."])]

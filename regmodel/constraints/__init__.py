"""Rules. Each writes Pyomo rows into a block, checks a model, or both; yours come through the same door."""

from regmodel.constraints.coefficients import Bounds, EqualCoefficients, Linear
from regmodel.constraints.collinearity import MaxCondition, MaxVIF
from regmodel.constraints.correlation import MaxCorrelation
from regmodel.constraints.counts import AtLeast, AtMost
from regmodel.constraints.expertise import Exclude, Include
from regmodel.constraints.groups import Group, Requires
from regmodel.constraints.monotone import Monotone
from regmodel.constraints.significance import Significant
from regmodel.constraints.signs import SameSign, SignCoherence
from regmodel.constraints.sparsity import Sparsity
from regmodel.constraints.transforms import OneTransform
from regmodel.model.candidate import Candidate, Violation
from regmodel.model.constraint import Constraint
from regmodel.model.cut import Cut
from regmodel.model.variables import Variables

__all__ = [
    "AtLeast",
    "AtMost",
    "Bounds",
    "Candidate",
    "Constraint",
    "Cut",
    "EqualCoefficients",
    "Exclude",
    "Group",
    "Include",
    "Linear",
    "MaxCondition",
    "MaxCorrelation",
    "MaxVIF",
    "Monotone",
    "OneTransform",
    "Requires",
    "SameSign",
    "SignCoherence",
    "Significant",
    "Sparsity",
    "Variables",
    "Violation",
]

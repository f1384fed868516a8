"""Rules. Each writes Pyomo rows into a block; yours come through the same door as these."""

from regmodel.constraints.base import Constraint
from regmodel.constraints.coefficients import Bounds, EqualCoefficients, Linear
from regmodel.constraints.correlation import MaxCorrelation
from regmodel.constraints.counts import AtLeast, AtMost
from regmodel.constraints.cuts import Cut
from regmodel.constraints.expertise import Exclude, Include
from regmodel.constraints.groups import Group, Requires
from regmodel.constraints.signs import SameSign, SignCoherence
from regmodel.constraints.sparsity import Sparsity
from regmodel.constraints.transforms import OneTransform
from regmodel.constraints.variables import Variables

__all__ = [
    "AtLeast",
    "AtMost",
    "Bounds",
    "Constraint",
    "Cut",
    "EqualCoefficients",
    "Exclude",
    "Group",
    "Include",
    "Linear",
    "MaxCorrelation",
    "OneTransform",
    "Requires",
    "SameSign",
    "SignCoherence",
    "Sparsity",
    "Variables",
]

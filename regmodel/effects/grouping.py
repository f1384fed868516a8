"""What groups of rows mean for an effect: they may confound it, and a factor among the controls may be such groups."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from regmodel import Model
from regmodel.effects.study import Study

# With less of the treatment's variance within the groups, comparing only within them would triple the interval.
_LEAST_SHARE_WITHIN = 0.1
# A factor is tried as the groups if it has this many levels. So many are tried, those with the most levels first.
_FEWEST_LEVELS = 10
_MOST_TRIED = 3
# The chance of taking one for the groups by mistake.
_LEVEL = 0.01


def group_means(study: Study, confounders: Collection[str]) -> pd.DataFrame | None:
    """Each group's mean of the treatment and of what predicts it. None unless the treatment varies within groups.

    With these as controls, the estimate compares only the rows of one group, as fixed effects do (Mundlak 1978).
    """
    groups, X = study.given.groups, study.given.X
    if groups is None or groups is False or study.given.absorb:
        return None
    if isinstance(groups, str):
        groups = X[groups] if groups in X.columns else X.index.get_level_values(groups)
    labels = pd.factorize(np.asarray(groups).ravel())[0]
    treatment = study.treatment.values
    within = treatment - treatment.groupby(labels).transform("mean")
    if (within.var() < _LEAST_SHARE_WITHIN * treatment.var()).any():
        return None
    columns = pd.concat([treatment, study.candidates.filter(list(confounders))], axis=1)
    columns = pd.get_dummies(columns, prefix_sep="=", drop_first=True, dtype=float)
    means = columns.groupby(labels).transform("mean").fillna(columns.mean())
    is_new = (means.std() > 1e-8 * columns.std()) & ((columns - means).std() > 1e-8 * columns.std())
    return means.loc[:, is_new].rename(columns="group mean of {}".format)


def clustered_by_a_factor(
    study: Study, model: Model, refit: Callable[[Study], Model]
) -> tuple[Study, Model, list[str]]:
    """The study, its model and any cautions, with a factor as the groups if that clearly widens the interval.

    A state's dummy takes its level, and leaves errors that last from year to year. The factor stays a control.
    """
    if study.given.groups is not None or model.rows.n_groups or model.absorbed:
        return study, model, []
    counts = study.candidates.select_dtypes("category").nunique()
    cautions = []
    for name in counts[counts >= _FEWEST_LEVELS].nlargest(_MOST_TRIED).index:
        grouped = replace(study, given=study.given._replace(groups=study.candidates[name].cat.codes.to_numpy()))
        clustered = refit(grouped)
        pairs = zip(study.estimates_in(model), study.estimates_in(clustered), strict=True)
        for own, other in (pair for pair in pairs if pair[0].std_error):
            if other.std_error is None:
                cautions.append(
                    f"{own.name!r} varies within only one level of {name!r}. If the rows of one level share more than "
                    "their mean, as a state's years do, the interval is too narrow."
                )
            elif special.chdtrc(other.freedom, other.freedom * (other.std_error / own.std_error) ** 2) < _LEVEL:
                caution = (
                    f"Rows with the same {name!r} are alike beyond what the controls explain, so it is used as the "
                    "groups. To take the rows as independent, set groups=False (--groups none)."
                )
                return grouped, clustered, [caution]
    return study, model, cautions

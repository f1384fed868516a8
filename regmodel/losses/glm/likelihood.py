"""AIC, BIC and the Bayes factor of a generalised linear model."""

from dataclasses import dataclass

import numpy as np

from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.families.family import Family
from regmodel.losses.bayes_factor import log_bayes_factor, log_bayes_factor_of_deviance, log_bayes_factor_of_tallies
from regmodel.losses.glm import dispersion
from regmodel.losses.glm.criteria import information_criterion
from regmodel.losses.glm.deviance import pearson
from regmodel.losses.glm.fitting import fit_with_prior
from regmodel.model.likelihood import Criterion, Likelihood


@dataclass(frozen=True)
class GlmLikelihood(Likelihood):
    family: Family

    def criterion(self, name: str, design: Design) -> Criterion:
        if name not in ("aic", "bic"):
            raise RegmodelError(
                f"The criterion {name!r} is for least squares, and not for loss={self.family.name!r}. A likelihood "
                "has the criteria 'aic' and 'bic'. Give one of those, or k."
            )
        return information_criterion(name, design)

    def log_bayes_factor(
        self, design: Design, objective: np.ndarray, size: np.ndarray, anchor: np.ndarray, rows: float
    ) -> np.ndarray:
        """The dispersion is known for single trials, at least 1 for tallies, and otherwise unknown."""
        good = fit_with_prior(design, anchor)
        # The last of these is the model with no terms.
        objectives = np.append(objective, fit_with_prior(design, anchor[:0]).objective)
        deviances = objectives * 2 * pearson(design)
        if not (self.family.is_binary or design.sample.is_tallied):
            # The deviance is made into an RSS that is 1 at the anchor. There it falls by one part in its degrees of
            # freedom for each dispersion's worth of deviance.
            beyond_the_anchor = (deviances - good.objective * 2 * pearson(design)) / dispersion.inflation(design, good)
            excess = beyond_the_anchor / max(design.freedom - len(anchor), 1)
            rss = np.where(excess > 0, 1 + excess, np.exp(np.minimum(excess, 0)))
            return log_bayes_factor(rss[:-1] / rss[-1], size, rows - design.has_intercept)
        share = rows / design.n / dispersion.of_the_weights(design)
        # Each trial counts as an observation, and so does each event of a count.
        y = design.sample.y[design.rows]
        observations = max(design.sample.count(design.rows), y.sum()) * rows / design.n
        if dispersion.is_known(design) or dispersion.cannot_show(design):
            return log_bayes_factor_of_deviance((deviances[-1] - deviances[:-1]) * share, size, observations)
        squares = (deviances - dispersion.excess_of_deviance(design, good)) * share
        return log_bayes_factor_of_tallies(squares[:-1], squares[-1], size, rows - design.has_intercept, observations)

"""The words for a loss."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wording:
    """How summaries and reports speak of a loss. A saved model keeps it, and so opens without the loss's plugin.

    Parameters
    ----------
    title : str
        The loss's name in words, such as "least squares".
    objective : str, default=""
        The name of the objective, such as "Mean loss", if it is worth showing beside the RSS.
    r2 : str, default=""
        A qualifier of the test R², such as "robust", if that is not the usual one.
    r2_meaning : str, default=""
        What that figure then means. It ends a sentence that begins with the figure's name.
    drops_outliers : bool, default=False
        Whether the reported fit leaves some rows out.
    measure : str, default="R²"
        The name of the share that a model explains, such as "deviance explained".
    kind : str, default="linear"
        The kind of model, as in "a logistic model".
    quantity, ratio : str, default=""
        If the terms add up to the log of something: that, such as "odds"; and the name of exp(coefficient).
    """

    title: str
    objective: str = ""
    r2: str = ""
    r2_meaning: str = ""
    drops_outliers: bool = False
    measure: str = "R²"
    kind: str = "linear"
    quantity: str = ""
    ratio: str = ""

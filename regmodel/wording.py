"""The words for a loss."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wording:
    """How summaries speak of a loss. A saved model keeps it, and so needs no plugin.

    `objective` names the objective, if it is worth showing beside RSS. `r2` qualifies the test R², and `r2_meaning`
    ends the sentence "That test R² ...". With `drops_outliers`, the reported fit leaves some rows out. `measure`
    is the name of R² itself.
    """

    title: str
    objective: str = ""
    r2: str = ""
    r2_meaning: str = ""
    drops_outliers: bool = False
    measure: str = "R²"

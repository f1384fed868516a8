"""An estimated effect, as figures, as a table and in words."""

from dataclasses import dataclass
from itertools import product
from math import nan
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from regmodel import Model
from regmodel.kit import (
    Page,
    absorbed_factors,
    bullets,
    coefficient_rows,
    listing,
    paragraph,
    rows_remark,
    table,
    target_title,
    write_table,
)

_FIGURES = ("estimate", "std_error", "lower", "upper", "p_value")
_MOST_NAMED = 30
_LIMIT = (
    "It adjusts only for what is in the table. A cause of both the treatment and the target that is not there still "
    "biases it, and the interval does not allow for that. So does a control that the treatment itself changes: keep "
    "any such column out with Exclude (--exclude)."
)


@dataclass(frozen=True, repr=False)
class Effect:
    """What a treatment does to the target once the controls are held fixed. `estimate_effect` makes these.

    `estimate`, `lower`, `upper` and `p_value` are numbers, or Series by level for a factor of three levels or more.

    Attributes
    ----------
    treatment : str
        The name of its column.
    columns : tuple of str
        That name, or one for each level but the reference, such as "arm[drug]".
    reference : str or None
        The level that the others are compared with.
    model, unadjusted : Model
        The fit with the controls, and the one without. The coefficients of the controls are no effects.
    has_every_candidate : bool
        Whether the rows were plentiful enough to adjust for every candidate. If not, double selection chose.
    is_within_groups : bool
        Whether the rows have groups, and only those of one group are compared.
    cautions : tuple of str
        What a reader needs first.
    """

    treatment: str
    columns: tuple[str, ...]
    reference: str | None
    model: Model
    unadjusted: Model
    has_every_candidate: bool
    is_within_groups: bool
    cautions: tuple[str, ...]

    @property
    def scale(self) -> str:
        """What the estimate is: a "difference", an "odds ratio", a "rate ratio" or a "mean ratio"."""
        return self.model.wording.ratio or "difference"

    @property
    def estimate(self) -> Any:
        """The effect of one more of a number, or of a level against the reference."""
        return self._figure("estimate")

    @property
    def lower(self) -> Any:
        """The lower end of the robust 95% interval."""
        return self._figure("lower")

    @property
    def upper(self) -> Any:
        """The upper end of that interval."""
        return self._figure("upper")

    @property
    def p_value(self) -> Any:
        """That of no effect."""
        return self._figure("p_value")

    @property
    def controls(self) -> tuple[str, ...]:
        """The columns that it is adjusted for, and then their curves and products."""
        terms = {term: inputs for term, inputs in self.model.term_inputs.items() if term not in self.columns}
        return tuple(dict.fromkeys([*(name for inputs in terms.values() for name in inputs), *terms]))

    def _figure(self, name: str) -> Any:
        column = self._figures(self.model)[name]
        return float(column.iloc[0]) if len(column) == 1 else column

    def _figures(self, model: Model) -> pd.DataFrame:
        figures = model.table().rename_axis(columns=None).loc[list(self.columns), list(_FIGURES)]
        if model.wording.ratio:
            with np.errstate(over="ignore"):
                figures[["estimate", "lower", "upper"]] = np.exp(figures[["estimate", "lower", "upper"]])
        return figures

    def table(self, path: str | PathLike[str] | None = None) -> pd.DataFrame:
        """The effect, and beside it the estimate with no controls.

        Parameters
        ----------
        path : str or path-like, optional
            Also write the table there, as .csv, .md or .tex.

        Returns
        -------
        DataFrame
            For each of `columns`: `estimate`, `std_error`, `lower`, `upper` and `p_value`; and the same with no
            controls, as `unadjusted_estimate` and so on. The standard error of a ratio is that of its log.
        """
        figures = self._figures(self.model).join(self._figures(self.unadjusted).add_prefix("unadjusted_"))
        figures.attrs["note"] = " ".join([f"{self._title}.", *self.cautions, *self._remarks()])
        if self.model.wording.ratio:
            figures.attrs["note"] += " The standard error of a ratio is that of its log."
        if path is not None:
            write_table(path, figures, Page.of(self._cells(), figures.attrs["note"]))
        return figures

    def to_dict(self) -> dict[str, Any]:
        """The effect as plain data that `json.dumps` takes. A figure that is unknown or infinite is None."""
        figures = self.table().replace([np.inf, -np.inf], nan).astype(object)
        return {
            "treatment": self.treatment,
            "target": self.model.target,
            "scale": self.scale,
            "reference": self.reference,
            "effects": figures.where(figures.notna(), None).to_dict("index"),
            "rows": self.model.n_rows,
            "controls": list(self.controls),
            "has_every_candidate": self.has_every_candidate,
            "cautions": list(self.cautions),
            "notes": self._notes,
        }

    def summary(self) -> str:
        """The effect as text, as `regmodel effect` prints it."""
        remarks = [line for remark in self._remarks() for line in paragraph(remark, "", "  ")]
        lines = [
            *paragraph(self._title),
            *bullets("Read this first", self.cautions),
            "",
            *table(self._cells()),
            "",
            *remarks,
        ]
        return "\n".join([*lines, *bullets("Notes", self._notes)])

    def __repr__(self) -> str:
        return f"Effect(columns={self.columns!r}, target={self.model.target!r}, reference={self.reference!r})"

    @property
    def _target(self) -> str:
        return target_title(self.model.to_dict())

    @property
    def _title(self) -> str:
        return f"Effect of {self.treatment} on {self._target}, from {self.model.n_rows:,} rows"

    @property
    def _notes(self) -> list[str]:
        return [note for note in self.model.notes if note not in self.cautions]

    def _cells(self) -> list[list[str]]:
        """The titles, and for each of the columns a line with the controls and one without."""
        fits = {"adjusted": self.model, "no controls": self.unadjusted}
        rows = {title: {row.name: row for row in coefficient_rows(model.to_dict())} for title, model in fits.items()}
        lines = [["", self.scale.capitalize() if self.model.wording.ratio else "Estimate", "2.5 %", "97.5 %", "p"]]
        for column, title in product(self.columns, fits):
            row = rows[title][column]
            name = f"{column} per {row.step}" if row.step else column
            lines.append([f"{name}, {title}", *(text or "-" for text in (*row.fitted.shown, row.fitted.p_value))])
        return lines

    def _remarks(self) -> list[str]:
        model = self.model.to_dict()
        remarks = [self._meaning(), self._adjustment()]
        if model["absorbed"]:
            remarks.append(f"Both estimates are within {absorbed_factors(model)}, whose effects are absorbed.")
        elif self.is_within_groups:
            remarks.append(
                "The adjusted estimate compares rows of the same group, so no trait of a group confounds it."
            )
        elif model["rows"]["groups"]:
            remarks.append(
                f"The treatment varies mostly between the groups, so {model['rows']['groups']} itself is no control."
            )
        if calendar := [term for term, inputs in self.unadjusted.term_inputs.items() if not inputs]:
            remarks.append(f"Even the estimate with no controls allows for {listing(calendar)}.")
        return [*remarks, f"The rows are {rows_remark(model)}.", _LIMIT]

    def _meaning(self) -> str:
        change = f"one more of {self.treatment}"
        if self.reference is not None:
            level = f"{self.treatment} = 1" if self.columns == (self.treatment,) else "the level in brackets"
            change = f"{level}, in place of {self.reference},"
        words = self.model.wording
        if not words.ratio:
            scale = f"the {self.model.link} of " if self.model.link else ""
            return f"The estimate is how much {change} adds to {scale}{self._target}, where the controls stay the same."
        moved = f"the {words.quantity} of {self._target}"
        meaning = f"The ratio is by how much {change} multiplies {moved}, where the controls stay the same."
        if words.quantity == "odds":
            meaning += " An odds ratio moves away from 1 with any control that predicts well, confounder or not."
        return meaning

    def _adjustment(self) -> str:
        if not self.controls:
            why = (
                "the table offers none"
                if self.has_every_candidate
                else "no candidate predicts the target or the treatment"
            )
            return f"There are no controls: {why}."
        named = listing(self.controls, _MOST_NAMED)
        if self.has_every_candidate:
            return f"The controls are every candidate, with any curves that the target or the treatment shows: {named}."
        return (
            "The rows are too few to adjust for every candidate. So the controls are those that predict the target or "
            f"the treatment, which can miss many weak confounders that add up: {named}."
        )

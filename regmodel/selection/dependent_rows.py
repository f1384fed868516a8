"""Which groups and times a fit has: those that it was given, and those that its residuals call for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from regmodel.constraints.expertise import Exclude
from regmodel.design.absorbing import with_absorbed
from regmodel.design.codes import codes_by_column, frame_without_codes
from regmodel.design.copies import copy_groups
from regmodel.design.formula import parse_formula
from regmodel.design.frames import as_frame
from regmodel.design.given import ROW_NUMBERS, Given
from regmodel.design.keys import TimeKey, likely_keys, with_keys
from regmodel.design.layout import Layout
from regmodel.design.preparation import asked_for, formula_for
from regmodel.design.roles import FEWEST_FOUND, names_in
from regmodel.design.sample import Sample
from regmodel.design.set_aside import ON_TRIAL, after_trial
from regmodel.design.vectors import own_column
from regmodel.inference.dependence import FEWEST_GROUPS, Dependence
from regmodel.inference.dependent import Dependent
from regmodel.inference.independent import Independent
from regmodel.inference.within import Within
from regmodel.model.loss import Loss
from regmodel.options import Options
from regmodel.selection.barred import prepare_under_rules
from regmodel.selection.found_keys import find_keys
from regmodel.selection.given_keys import given_keys, reasons_of
from regmodel.solving.screening import Screen


def with_dependence(
    given: Given, loss: Loss, options: Options, keeps_a_reserve: bool = False
) -> tuple[Sample, Dependence]:
    """The user's table as a sample with its groups, times and absorbed factors, and how its rows depend on one another.

    `groups` and `time` are None to look for one, and False to have none.
    """
    raw = as_frame(given.X)
    frame = _without_codes(raw, options)
    offered = _offered(options)
    keys = given_keys(given, frame, offered, loss, options)
    if keeps_a_reserve:
        keys = keys._replace(aside=keys.aside._replace(held=frozenset(offered)))
    prepare = partial(prepare_under_rules, given, options, loss)
    group_key, time_key = keys.groups, keys.time
    seeks_groups, seeks_time = given.groups is None and not keys.absorbed, given.time is None and not time_key
    taken = offered | keys.aside.columns.keys() | keys.absorbed.keys()
    taken |= {own_column(getattr(given, role), raw) for role in ROW_NUMBERS}
    ids, dates = likely_keys(frame, taken) if seeks_groups or seeks_time else ([], [])
    ids = ids if seeks_groups else []
    dates = dates if seeks_time else []
    if group_key is None and not ids:
        dates = [key for key in dates if not key.needs_a_panel]
    on_trial = {key.name: ON_TRIAL for key in (*ids, *dates) if key.name in frame.columns and not key.needs_a_panel}
    sample = prepare(keys.aside.with_columns(on_trial))
    if ids or dates:
        every = np.arange(len(sample.y))
        # This working set has seen the test rows, so it serves only to find the keys.
        with_pilot = Screen(loss, 0.0).seeded(sample.learned_on(every), every) if sample.waiting else sample
        found = find_keys(with_pilot, loss, ids, dates, group_key, time_key)
        group_key = group_key or found.groups
        time_key = time_key or found.time
        used = reasons_of(found.groups, found.time, frame, offered)
        settled = None
        if used.keys() <= on_trial.keys():
            settled = after_trial(sample, used, raw, formula_for(options, raw), asked_for(options))
        sample = settled or prepare(keys.aside.with_columns(used))
        layout = Layout(is_doubted=found.is_doubted)
        sample = replace(sample, layout=layout, cautions=(*found.cautions, *sample.cautions))
    if seeks_groups and not group_key and given.frequency is None:
        sample = _with_copies(sample, time_key)
    if keys.is_test is not None:
        sample = replace(sample, is_test=keys.is_test[sample.positions])
    sample = with_keys(sample, group_key, time_key)
    if keys.absorbed:
        return _clustered(with_absorbed(sample, keys.absorbed), is_by_default=given.groups is None), Within()
    has_groups = sample.layout.groups is not None
    if time_key and not has_groups and loss.on_whitened_rows() is None:
        sample = _with_doubt_of_the_time(sample, loss)
    return sample, Dependent() if has_groups or time_key else Independent()


def _clustered(sample: Sample, is_by_default: bool) -> Sample:
    """Each row is a group of its own if the user wants none, or if the first absorbed factor has too few levels."""
    layout, notes = sample.layout, sample.notes
    if layout.groups is not None:
        count = layout.groups.max() + 1
        if count >= FEWEST_GROUPS or not is_by_default:
            return sample
        notes += (f"{layout.group_name!r} has only {count} level(s), which are too few to cluster the errors by.",)
    return replace(sample, layout=replace(layout, groups=np.arange(len(sample.y)), group_name=None), notes=notes)


def _without_codes(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    names = options.na_values if isinstance(options.na_values, Mapping) else frame.columns.tolist()
    return frame_without_codes(frame, codes_by_column(options.na_values, list(map(str, names))))


def _offered(options: Options) -> set[str]:
    """The columns that the user wants as predictors, or as the target. To keep a column out is not to want it."""
    rules = [rule for rule in options.constraints if not isinstance(rule, Exclude)]
    names = asked_for(replace(options, constraints=rules, formula=None))
    if isinstance(options.interactions, list | tuple):
        names |= names_in(options.interactions)
    if options.formula is None:
        return names
    formula = parse_formula(options.formula)
    return names | formula.sources | ({formula.target.source} if formula.target else set())


def _with_copies(sample: Sample, time: TimeKey | None) -> Sample:
    """The sample with each set of equal rows as a group, if there are enough of them to matter."""
    copies = copy_groups(sample)
    if copies is None or copies.max() + 1 < FEWEST_FOUND:
        return sample
    if time and _are_neighbours_in_time(copies, time.times.values[sample.positions]):
        return sample  # a series allows for these already
    note = (
        f"{len(copies) - copies.max() - 1:,} of the {len(copies):,} rows are exact copies of others. Each set "
        "counts as one group. If they are separate observations, set groups=False (--groups none)."
    )
    return replace(
        sample, layout=replace(sample.layout, groups=copies, group_name=""), cautions=(note, *sample.cautions)
    )


def _are_neighbours_in_time(copies: np.ndarray, times: np.ndarray) -> bool:
    """Whether most copies come straight after an equal row, once the rows are in order of time."""
    changes = np.count_nonzero(np.diff(copies[np.lexsort([copies, times])]))
    fewest_changes = copies.max()
    return bool(changes - fewest_changes < (len(copies) - fewest_changes) / 2)


def _with_doubt_of_the_time(sample: Sample, loss: Loss) -> Sample:
    note = (
        f"With loss={loss.name!r}, the time orders the test rows and the folds, and the fit takes no trend, season "
        "or lasting error into account. So the tests and intervals may flatter the model."
    )
    return replace(sample, cautions=(*sample.cautions, note), layout=replace(sample.layout, is_doubted=True))

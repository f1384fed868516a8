"""All that the report shows of a fit, as plain data."""

import platform
from dataclasses import fields
from importlib import metadata
from typing import Any

import numpy as np

import regmodel
from regmodel.backends.choice import AUTO, get_backend
from regmodel.design.sample import Sample
from regmodel.diagnostics.amount_data import amount_data
from regmodel.diagnostics.choice_data import fold_data, path_data
from regmodel.diagnostics.class_data import class_data
from regmodel.diagnostics.coefficient_data import coefficient_data
from regmodel.diagnostics.effect_data import MOST_EFFECTS, effect_data
from regmodel.diagnostics.lasso import fit_lasso
from regmodel.diagnostics.residual_data import residual_data
from regmodel.diagnostics.rule_data import rule_data
from regmodel.inference.conditioning import Unit, condition_number, largest_correlation, units_of
from regmodel.model.constraint import describe
from regmodel.options import Options
from regmodel.results.saved import plain
from regmodel.selection.forced import exempt_terms
from regmodel.selection.job import Job
from regmodel.selection.result import FitResult

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pyomo", "numba", "highspy")
# These say where and how loudly a fit ran, and change no result.
_UNREPORTED_OPTIONS = ("n_jobs", "scheduler", "verbose")


def report_data(result: FitResult, job: Job) -> dict[str, Any]:
    setup = job.setup
    options = _reported_options(setup.options)
    return result.to_show() | {
        "candidate_columns": setup.sample.candidate_columns,
        "arguments": dict(result.arguments),
        "weighted": _has_own_weights(setup.sample),
        "size_limit": min(setup.size_cap, setup.k_max.columns),
        "has_exempt_terms": bool(exempt_terms(setup.constraints)),
        "rule_checks": rule_data(result.models[0], job),
        "path": path_data(result),
        "folds": fold_data(result),
        "coefficients": coefficient_data(result, job),
        "effects": effect_data(result, job),
        "most_effects": MOST_EFFECTS,
        "residuals": residual_data(result, job),
        "classes": class_data(result, job),
        "amounts": amount_data(result, job),
        "lasso": lasso_data(job),
        "options": options,
        "changed_options": _changed(options, is_classifier=bool(setup.sample.classes)),
        "versions": _versions(setup.options),
    }


def _has_own_weights(sample: Sample) -> bool:
    """Whether the user gave any. Trials weigh the rows too."""
    return sample.weights is not None and (sample.trials is None or not np.allclose(sample.weights, sample.trials))


def lasso_data(job: Job) -> dict[str, Any]:
    """The lasso on every candidate column but those that the fit has found, measured as the models are."""
    setup, design = (job.start, job.start.design) if job.setup.sample.found else (job.setup, job.checked.design)
    reporting, test = setup.loss.reporting, setup.split.test
    lasso = fit_lasso(setup)
    columns = lasso.coefficients.nonzero()[0]
    selected = np.isin(np.arange(len(design.terms)), design.column_term[columns])
    # The lasso may keep only some of the columns of a factor or a group.
    whole_units = units_of(design, selected, setup.constraints.groups)
    units = [Unit(unit.terms, np.intersect1d(unit.columns, columns)) for unit in whole_units]
    prediction = lasso.intercept + lasso.coefficients[columns] @ setup.sample.gather(test, columns)
    prediction += setup.sample.absorbed_part(test, setup.sample.y[test] - prediction)
    # The folds have helped to find a working set, so they would choose too small a penalty, and flatter it.
    is_fair = not setup.sample.waiting
    return plain(
        {
            "working_set": None if is_fair else len(design.columns),
            "size": len(columns),
            "terms": design.names_of(selected),
            "test_r2": reporting.explained(setup.problem.design, test, prediction) if is_fair else None,
            # Under any other loss, the lasso's folds and the fit's measure different things.
            "validation_r2": lasso.validation_r2 if reporting.is_classical and is_fair else None,
            "max_correlation": largest_correlation(design, units),
            "condition_number": condition_number(design, units),
        }
    )


def _reported_options(given: Options) -> dict[str, Any]:
    """The options by name, with rules, a backend and a loss as text."""
    options = {item.name: getattr(given, item.name) for item in fields(given) if item.name not in _UNREPORTED_OPTIONS}
    options["constraints"] = [describe(rule) for rule in given.constraints]
    for name in ("backend", "loss"):
        options[name] = getattr(options[name], "name", options[name])
    return plain(options, float("inf"))


def _changed(options: dict[str, Any], is_classifier: bool) -> list[str]:
    """The names of the options that differ from the estimator's defaults."""
    defaults = {item.name: item.default for item in fields(Options)}
    if is_classifier:
        defaults["loss"] = "logistic"
    return [name for name, value in options.items() if value != plain(defaults[name])]


def _versions(options: Options) -> dict[str, str]:
    versions = {"regmodel": regmodel.__version__, "Python": platform.python_version()}
    versions |= {library: metadata.version(library) for library in _LIBRARIES}
    if options.backend == AUTO:
        return versions
    backend = get_backend(options.backend)
    version = backend.version() if backend.package else None
    if backend.package and version:
        versions[backend.package] = version
    return versions

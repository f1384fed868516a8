"""Checks: each equals enumeration, wherever a rule can go."""

import json
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

from regmodel import HolisticRegressor, InfeasibleError, RegmodelError, best_subset, best_subsets, build_model
from regmodel.backends import SolveOptions, get_backend
from regmodel.constraints import (
    Bounds,
    Constraint,
    Cut,
    Include,
    MaxCondition,
    MaxVIF,
    Significant,
    Violation,
)
from regmodel.datasets import load_example, make_synthetic
from regmodel.solving import start
from regmodel.solving.solve import solve_cell
from regmodel.subset import pose
from regmodel.testing import check_rule, example_table
from tests.oracles import BACKENDS, all_objectives, columns_of, largest_vif, random_table
from tests.sweeps import sweep


@dataclass(frozen=True)
class PlausibleSlopes(Constraint):
    """Not monotone: another term can bring a slope back within the limit."""

    limit: float

    def check(self, candidate):
        steep = [name for name, value in candidate.coef.items() if abs(value) > self.limit]
        return Violation(f"the slope of {steep[0]} is beyond {self.limit}") if steep else None


@dataclass(frozen=True)
class Asks(Constraint):
    """Passes the models for which `test` gives None."""

    test: object

    def check(self, candidate):
        return self.test(candidate)


def condition_number(X, y, terms):
    blocks = [columns_of(X, [term]) for term in terms]
    return np.linalg.cond(np.hstack([np.linalg.qr(block - block.mean())[0] for block in blocks])) if terms else 1


def steepest(X, y, terms):
    return sm.OLS(y, columns_of(X, terms).assign(one=1)).fit().params.drop("one").abs().max() if terms else 0


KINDS = {
    "vif": (MaxVIF, largest_vif),
    "condition": (MaxCondition, condition_number),
    "own": (PlausibleSlopes, steepest),
}


def binding_case(kind, seed, k):
    """A table, a rule that bans its best model, and the objectives of the models that pass."""
    X, y = random_table(seed, terms=7, factors=seed % 3, dependent=kind != "own" and seed % 4 == 1)
    make, measure = KINDS[kind]
    objectives = all_objectives(X, y, k)
    measures = {terms: measure(X, y, terms) for terms in objectives}
    at_best = min(measures[min(objectives, key=lambda terms: round(objectives[terms][1], 10))], 50)
    limit = 0.8 * at_best if kind == "own" else 1 + 0.8 * (at_best - 1)
    return X, y, make(limit), {terms: found for terms, found in objectives.items() if measures[terms] <= limit}


CASES = [(kind, seed) for kind in KINDS for seed in range(8)]


@pytest.mark.parametrize(("kind", "seed"), sweep(CASES, quick=[("vif", 1), ("condition", 2), ("own", 4)]))
def test_the_best_model_that_passes_equals_enumeration_on_every_backend(kind, seed):
    X, y, rule, passing = binding_case(kind, seed, 4)
    least = min(value for _, value in passing.values())
    assert least > min(value for _, value in all_objectives(X, y, 4).values()) - 1e-12
    for backend in BACKENDS:
        model = best_subset(X, y, 4, constraints=[rule], backend=backend)
        assert (model.status, model.objective) == ("optimal", pytest.approx(least, rel=1e-6))
        assert model.terms in passing
        problem, _ = pose(X, y, 4, 0.0, [rule])
        cold = solve_cell(problem, problem.evaluate(np.zeros(7)), get_backend(backend), SolveOptions())
        assert cold.proves(problem) and cold.solution.objective == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("backend", ["bnb", "highs"])
@pytest.mark.parametrize(("kind", "seed"), sweep(CASES, quick=[("vif", 2), ("own", 0)]))
def test_each_size_and_a_criterion_equal_enumeration(kind, seed, backend):
    X, y, rule, passing = binding_case(kind, seed, 4)
    models = best_subsets(X, y, 4, 2, [rule], backend)
    expected = [value for size in (1, 2, 3, 4) for value in sorted(v for s, v in passing.values() if s == size)[:2]]
    assert [model.objective for model in models] == pytest.approx(expected, rel=1e-6)
    assert {model.status for model in models} <= {"optimal"}
    bic = min(sm.OLS(y, columns_of(X, terms).assign(one=1)).fit().bic for terms in passing)
    model = best_subset(X, y, 4, 0.0, [rule], backend, criterion="bic")
    assert (model.status, model.criterion_value) == ("optimal", pytest.approx(bic))


@pytest.mark.parametrize("gamma", [0.0, 0.03])
@pytest.mark.parametrize("seed", range(6))
def test_bnb_is_exact_under_a_check_that_follows_no_pattern(seed, gamma):
    """It passes one set of terms in five, by a hash, on columns of which some span the same."""
    X, y = random_table(seed, terms=9, dependent=True)

    def passes(terms):
        return np.random.default_rng([seed, *map(ord, terms)]).random() < 0.2 or not terms

    rule = Asks(lambda candidate: None if passes(candidate.terms) else Violation("no"))
    objectives = all_objectives(X, y, 4 if not gamma else 3, gamma)
    # A term that adds nothing is dropped, so such a set is no model of its own.
    whole = (
        t
        for t in objectives
        if all(objectives[r][1] > objectives[t][1] + 1e-11 for r in combinations(t, max(len(t) - 1, 0)) if t)
    )
    model = best_subset(X, y, 4 if not gamma else 3, gamma, [rule])
    assert passes(model.terms) and model.status == "optimal"
    assert model.objective == pytest.approx(min(objectives[terms][1] for terms in filter(passes, [(), *whole])))


def test_the_vif_is_that_of_statsmodels_with_or_without_an_intercept():
    X, y = load_example()
    terms = ["bmi", "s1", "s2", "s5"]
    worst = max(variance_inflation_factor(sm.add_constant(X[terms]).to_numpy(), place) for place in range(1, 5))
    for fit_intercept in (True, False):
        best_subset(X, y, 4, constraints=[Include(terms), MaxVIF(worst * 1.0001)], fit_intercept=fit_intercept)
        with pytest.raises(InfeasibleError, match=f"MaxVIF.*'s1' has a VIF of {worst:.3g}"):
            best_subset(X, y, 4, constraints=[Include(terms), MaxVIF(worst * 0.9999)], fit_intercept=fit_intercept)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_best_significant_model_equals_enumeration_by_wald_tests(backend):
    rng = np.random.default_rng(5)
    X = pd.DataFrame(rng.standard_normal((3500, 6)) + rng.standard_normal((3500, 1)), columns=list("abcdef"))
    y = X @ [1, 0.1, 0.05, 0.02, 0, 0] + rng.standard_normal(3500)
    fits = {terms: sm.OLS(y, X[list(terms)].assign(one=1)).fit(cov_type="HC2") for terms in all_objectives(X, y, 5)}
    best = min((terms for terms, fit in fits.items() if (fit.pvalues[:-1] <= 0.01).all()), key=lambda t: fits[t].ssr)
    model = best_subset(X, y, 5, constraints=[Significant(0.01)], backend=backend)
    assert (model.terms, model.status) == (best, "optimal") and len(best) < 5
    assert model.p_values == pytest.approx(fits[best].pvalues[:-1].to_dict(), abs=1e-9)


def test_alpha_and_max_condition_stand_for_the_rules():
    X, y = load_example()
    options = HolisticRegressor(alpha=0.001, max_condition=1.8).fit(X, y)
    rules = HolisticRegressor([MaxCondition(1.8), Significant(0.001)], alpha=None, max_condition=None).fit(X, y)
    found = [[(m.terms, m.coefficients, m.p_values, m.cuts) for m in fit.models_] for fit in (options, rules)]
    assert found[0] == found[1] and options.models_[0].cuts


@pytest.mark.parametrize(
    "options", [{}, {"refit": False}, {"selection": "holdout"}, {"backend": "highs"}, {"loss": "lms"}]
)
def test_a_fit_finds_its_way_around_a_check_that_bans_the_strongest_term(options):
    X, y, true_terms = make_synthetic(rows=400, columns=12, n_true=4)
    fit = HolisticRegressor([PlausibleSlopes(1.5)], **options).fit(X, y + X[true_terms[0]])
    assert set(true_terms[1:]) <= set(fit.models_[0].terms) and true_terms[0] not in fit.models_[0].terms
    assert max(model.coef.abs().max() for model in fit.models_) <= 1.5


def test_a_check_holds_beside_a_rule_on_coefficients_and_sees_what_is_returned():
    (X, y), seen = example_table(), {}
    weights = 1.0 + np.arange(80) % 4

    def note(candidate):
        seen[candidate.terms] = candidate
        return Violation("no c") if "c" in candidate.terms else None

    model = best_subset(X, y, 3, 0.01, [Asks(note), Bounds({"a": (0, 2)})], sample_weight=weights)
    candidate = seen[model.terms]
    assert model.rss == best_subset(X.drop(columns="c"), y, 3, 0.01, [Bounds({"a": (0, 2)})], sample_weight=weights).rss
    assert candidate.coef == pytest.approx(model.coef.to_dict()) and candidate.design.n == 80
    np.testing.assert_allclose(candidate.residuals, y - model.predict(X), atol=1e-6)


@pytest.mark.parametrize("backend", ["bnb", "scip"])
def test_a_check_that_few_models_pass_or_none(backend, monkeypatch):
    X, y = example_table()
    only = Asks(lambda candidate: None if candidate.terms == ("f", "g") else Violation("not f and g"))
    model = best_subset(X, y, 3, constraints=[only], backend=backend)
    assert (model.terms, model.status) == (("f", "g"), "optimal")
    never = Asks(lambda candidate: Violation("never"))
    with pytest.raises(InfeasibleError, match=r"passes the checks.*never"):
        best_subset(X, y, 3, constraints=[never], backend=backend)
    with pytest.raises(InfeasibleError, match="passes the checks: never"):
        HolisticRegressor([never], backend=backend).fit(X, y)
    monkeypatch.setattr(start, "FIRST_MODEL_CHECKS", 10)
    with pytest.raises(RegmodelError, match="too many others to try"):
        best_subset(X, y, 3, constraints=[never], backend=backend)


@pytest.mark.parametrize("backend", ["bnb", "highs"])
def test_with_no_time_the_model_passes_and_is_not_called_optimal(backend):
    X, y, _ = make_synthetic(rows=100, columns=30, rho=0.9)
    model = best_subset(X, y, 6, constraints=[MaxVIF(1.5)], backend=backend, time_limit=0)
    assert model.size > 1 and largest_vif(X, y, model.terms) <= 1.5 and model.status == "feasible"


def test_a_search_that_is_stopped_while_models_wait_for_the_check_still_bounds_them():
    X, y, rule, passing = binding_case("own", 0, 4)
    problem, least = pose(X, y, 4, 0.0, [rule])[0], min(value for _, value in passing.values())
    for patience in range(1, 12):
        calls = iter(range(patience))

        def interrupt(candidate, calls=calls):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            return rule.check(candidate)

        stopped, _ = pose(X, y, 4, 0.0, [Asks(interrupt)])
        answer = get_backend("bnb").solve(stopped, problem.evaluate(np.zeros(7)), SolveOptions())
        assert answer.bound <= least * (1 + 1e-9)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (lambda candidate: False, r"check\(\) returns False. Return a Violation"),
        (lambda candidate: candidate.coef["price"], r"failed in check\(\): KeyError"),
        (lambda candidate: Violation("x", [Cut(["aa"])]), "no term named 'aa'. Did you mean 'a'"),
        (lambda candidate: Violation("x", ["a"]), "must be Cut objects"),
    ],
)
def test_a_slip_in_a_check_is_one_error_that_names_the_rule(test, message):
    with pytest.raises(RegmodelError, match=f"Asks.*{message}"):
        best_subset(*example_table(), 2, constraints=[Asks(test)])


def test_what_cannot_be_a_check_or_hold_one_is_refused():
    class Misspelt(Constraint):
        def chek(self, candidate):
            return Violation("always")

    with pytest.raises(RegmodelError, match=r"not a rule.*check\(\)"):
        best_subset(*example_table(), 2, constraints=[Misspelt()])
    with pytest.raises(RegmodelError, match=r"MaxVIF\(5\) has a check, which no Pyomo model can hold"):
        build_model(*example_table(), 2, constraints=[MaxVIF(5)])
    for make in (lambda: MaxVIF(0.5), lambda: MaxCondition("30"), lambda: Significant(5)):
        with pytest.raises(RegmodelError, match="must be a number"):
            make()


def test_checks_come_from_a_rules_file_and_are_listed_in_the_report(command, tmp_path):
    (tmp_path / "rules.toml").write_text('[[rule]]\ntype = "MaxVIF"\nlimit = 1.2\n[[rule]]\ntype = "Significant"')
    shared = ["--example", "diabetes", "--rules", tmp_path / "rules.toml", "--json"]
    (model,) = json.loads(command("subset", *shared, "-k", 6)[1])["models"]
    assert largest_vif(*load_example(), model["terms"]) <= 1.2 and max(model["p_values"].values()) <= 0.05
    assert command("fit", *shared, "--report", tmp_path / "page.html")[0] == 0
    assert "MaxVIF(1.2)</th><td>largest VIF 1." in (tmp_path / "page.html").read_text(encoding="utf-8")


def vif_on(design, terms):
    places = [design.columns.index(name) for name in terms]
    return np.diag(np.linalg.inv(design.gram[np.ix_(places, places)])).max(initial=1)


def test_check_rule_covers_checks_and_catches_a_wrong_meaning_and_a_wrong_cut():
    check_rule(MaxVIF(1.3), lambda terms, coef, design: vif_on(design, terms) <= 1.3, backends=["bnb", "highs"])
    check_rule(
        PlausibleSlopes(2.5), lambda terms, coef: max(map(abs, coef.values()), default=0) <= 2.5, backends=["bnb"]
    )
    with pytest.raises(AssertionError, match="The check fails"):
        check_rule(PlausibleSlopes(2.5), lambda terms, coef: True)
    sweeping = Asks(lambda c: Violation("alone", [Cut(["a"], supersets=True)]) if c.terms == ("a",) else None)
    with pytest.raises(AssertionError, match=r"bans \{.*which passes"):
        check_rule(sweeping, lambda terms, coef: terms != {"a"})


def test_a_saturated_model_is_not_significant():
    X, y = example_table()[0][:6], np.random.default_rng(0).normal(size=6)
    assert best_subset(X, y, 5).rss < 1e-20 and best_subset(X, y, 5, constraints=[Significant()]).size < 5


def test_a_fit_shows_the_p_values_of_its_strictest_test():
    model = HolisticRegressor([Significant(1e-4)]).fit(*example_table()).models_[0]
    assert model.size and max(model.p_values.values()) <= 1e-4


def test_a_fit_that_nothing_passes_names_the_check():
    with pytest.raises(InfeasibleError) as caught:
        HolisticRegressor([Include(["a", "b"]), MaxCondition(1)]).fit(*example_table())
    assert caught.value.rules == (MaxCondition(1),)


@pytest.mark.slow
def test_least_median_goes_on_to_other_models_when_its_best_fails():
    X, y, true_terms = make_synthetic(rows=60, columns=5, n_true=2)
    assert best_subset(X, y, 4, constraints=[Significant(0.001)], loss="lms").terms == true_terms

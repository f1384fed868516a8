import copy
import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticRegressor
from regmodel.constraints import Bounds, Include
from regmodel.datasets import load_example, make_synthetic
from regmodel.diagnostics.report_data import report_data
from regmodel.report import html

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(scope="module")
def page(diabetes, parse, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    diabetes.report(path)
    return parse(path.read_text(encoding="utf-8"))


@pytest.fixture
def words(parse, monkeypatch):
    """The page of a fit, or of its data, without the cost of its charts."""
    monkeypatch.setattr(html, "_image", lambda *_: "")
    return lambda fit: parse(html.render_page(fit if isinstance(fit, dict) else report_data(fit.result_, fit._job)))


def figures(cells):
    return [float(cell) for cell in cells]


def test_equation_predicts_as_the_model_does(page, diabetes):
    X, _ = load_example()
    equation = re.match(r"progression = (.*?)Test R²", page.text("equation"))[1]
    expression = equation.replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "*")
    assert X.eval(expression).to_numpy() == pytest.approx(diabetes.predict(X), abs=0.01)


def test_printed_figures_are_the_models(page, diabetes):
    rows, best = page.table("models"), diabetes.models_[0]
    titles = {
        "Size": "size",
        "Test R²": "test_r2",
        "Largest correlation": "max_correlation",
        "(intercept)": "intercept",
    }
    for title, name in titles.items():
        assert figures(rows[title]) == pytest.approx([getattr(model, name) for model in diabetes.models_], abs=6e-4)
    for place, model in enumerate(diabetes.models_):
        assert figures(rows[name][place] for name in model.columns) == pytest.approx(model.coefficients, rel=1e-5)
    for estimate in best.confirmation.estimates:
        *_, coef, interval = page.table("coefficients")[estimate.name]
        expected = [estimate.coef, estimate.lower, estimate.upper]
        assert figures([coef, *interval.split(" to ")]) == pytest.approx(expected, rel=1e-3)
    checks = page.table("checklist")
    assert checks["Largest correlation"] == [f"{best.max_correlation:.3f}", "at most 0.8", "Met"]
    assert checks["Condition number"] == [f"{best.condition_number:.2f}", "at most 30", "Met"]
    assert all(note in page.text("notes") for note in diabetes.result_.notes)
    assert all(cut in page.text("proof") for cut in best.cuts)


def test_printed_options_reproduce_the_fit(page, diabetes):
    call = re.search(r"HolisticRegressor\(.*\.fit\(X, y\)", page.text("reproduce"))[0]
    X, y = load_example()
    again = eval(call, {"HolisticRegressor": HolisticRegressor, "X": X, "y": y})
    assert again.summary() == diabetes.summary()
    assert f"numpy {np.__version__}" in page.text("reproduce")


def test_page_is_the_same_each_time_and_framed_in_a_notebook(page, diabetes, parse):
    before = dict(matplotlib.rcParams.copy())
    shown = parse(diabetes._repr_mimebundle_()["text/html"])
    assert [tag for tag, _ in shown.tags] == ["div", "iframe"]
    frame = shown.tags[1][1]
    assert frame["srcdoc"] == page.source and frame["sandbox"] is None
    assert dict(matplotlib.rcParams.copy()) == before


def test_users_text_stays_text_and_nothing_is_active_or_remote(table, quick_fit, parse):
    X, y = table
    names = {"a": "<script>alert(1)</script>", "b": r"$\oops{$ --> 体重", "c": "{{ 7 * 7 }}\x00\ud800", "g": "items"}
    X = X.replace({"g": {"v": '"><img src=x>'}}).set_axis(
        pd.Index([names.get(name, name) for name in X], dtype=object), axis=1
    )
    labels = [f"<i>${row}_$" for row in X.index]
    y = y.rename("</title><b>$y^$").set_axis(labels)
    page = parse(quick_fit(X.set_axis(labels), y, constraints=[Include([names["a"], names["c"], "items"])])._page())
    page.source.encode("utf-8")
    assert names["a"] in page.table("models") and 'items["><img src=x>]' in page.table("models")
    assert "{{ 7 * 7 }}\\x00" in page.text("equation") and "items = u" in page.text("equation")
    assert not {"script", "link", "a", "i", "iframe", "object"} & {tag for tag, _ in page.tags}
    assert len(page.images) == 11 and "url(" not in page.source and "http://" not in page.source
    for image in page.images:
        for element in ElementTree.fromstring(image).iter():
            assert element.tag.split("}")[1] in ("svg", "defs", "style", "g", "path", "use", "clipPath", "rect")
            assert all(value.startswith("#") for key, value in element.attrib.items() if key.endswith("href"))


def test_forty_terms_with_long_names(quick_fit, parse):
    X, y, _ = make_synthetic(rows=2600, columns=44, n_true=40)
    fit = quick_fit(X.add_prefix("a column with a very long name, " * 3), y, n_gammas=1)
    page = parse(fit._page())
    assert fit.models_[0].size == 40 and set(fit.models_[0].columns) <= set(page.table("coefficients"))
    assert "are drawn" in page.text("residuals") and len(page.source) < 2_000_000


def test_checks_that_are_off_say_so(table, quick_fit, words):
    page = words(quick_fit(*table, max_correlation=None, max_condition=None, alpha=None, test_size=0))
    for title in ("Largest correlation", "Condition number", "Significance", "Proof"):
        _, limit, state = page.table("checklist")[title]
        assert "turned off" in limit and state == "Off"
    assert "choice of terms as given" in page.text("coefficients") and "in validation" in page.text("lasso")


def test_proof_rules_and_missing_intervals(table, quick_fit, words):
    X, y = table
    X.loc[quick_fit(X, y, test_size=0.25).fit_index_[:6], "g"] = "unseen in the test rows"
    rules = [Bounds({"a": (0, 1.5)}), Include(["c"])]
    page = words(quick_fit(X, y, constraints=rules, prove="best", test_size=0.25, transforms=None))
    checks = page.table("checklist")
    assert checks["Bounds({'a': (0, 1.5)})"][::2] == ["a = 1.5; it binds", "Met"]
    assert checks["Include(['c'])"] == ["1", "exactly 1", "Met"] and "1 term exempt" in checks["Significance"][0]
    assert checks["Proof"][-1] == "Met" and "Model 1 is optimal" in page.text("proof")
    assert "take the bound as given" in page.text("coefficients")
    assert page.table("coefficients")["g[unseen in the test rows]"][-1] == "none: constant on these rows"


def test_products_show_centres_and_no_score_that_chose_them(table, quick_fit, words):
    X, y = table
    fit = quick_fit(X, y + (X["a"] - 5) * (X["b"] - 5) / 50, interactions=True, selection="cv", test_size=0.25)
    page = words(fit)
    assert f"a at {X.loc[fit.fit_index_, 'a'].mean():.6g}" in page.text("equation")
    assert "Validation R²" not in page.table("models") and "Test R² is the measure" in page.text("models")
    assert "optimistic" in page.text("choice") and page.table("checklist")["A product needs its parents"][-1] == "Met"


@pytest.mark.parametrize(
    ("lead", "sentence"), [(0.02, "The lasso predicts better"), (-0.02, "Model 1 predicts better"), (0, "equally well")]
)
def test_comparison_with_the_lasso_is_plain(diabetes, words, lead, sentence):
    data = report_data(diabetes.result_, diabetes._job)
    data["lasso"]["test_r2"] = diabetes.models_[0].test_r2 + lead
    assert sentence in words(data).text("lasso")


def test_scheduler_address_is_left_out(diabetes, words):
    job, setup = copy.copy(diabetes._job), diabetes._job.setup
    job._setups = job.start, replace(setup, options=replace(setup.options, scheduler="tcp://127.0.0.1:8786"))
    assert "8786" not in words(report_data(diabetes.result_, job)).text("reproduce")


@pytest.mark.parametrize(
    ("change", "options", "section", "expected"),
    [
        (lambda X, y: (X[["c", "d"]], y), {}, "cautions", "No reliable model"),
        (lambda X, y: (X, y * 0 + 3), {}, "cautions", "is constant"),
        (lambda X, y: (X[["a"]] * 0, y), {}, "models", "No other set of terms"),
        (lambda X, y: (X[["a"]], 2 * X["a"]), {"selection": "holdout"}, "residuals", "The fit is exact"),
        (
            lambda X, y: (X[:8], y[:8]),
            {"constraints": [Include(["a"])], "test_size": 0.25},
            "coefficients",
            "2 rows are too few",
        ),
    ],
    ids=["noise", "constant y", "no usable column", "exact fit of one column", "eight rows"],
)
def test_degenerate_fits_have_a_page(table, quick_fit, parse, change, options, section, expected):
    page = parse(quick_fit(*change(*table), **options)._page())
    assert expected in page.text(section)
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(map(page.text, ("equation", "models", "checklist", "lasso"))))


def test_outliers_of_a_robust_fit_are_listed(data_dir, quick_fit, words):
    hbk = pd.read_csv(data_dir / "hbk.csv")
    fit = quick_fit(hbk.iloc[:, :-1], hbk.iloc[:, -1], loss="lms", test_size=0.25)
    page, best = words(fit), fit.models_[0]
    assert best.outliers and ", ".join(map(str, best.outliers)) in page.text("residuals")
    assert page.table("models")["Test R² (robust)"][0] == page.table("lasso")["Model 1"][1] == f"{best.test_r2:z.3f}"

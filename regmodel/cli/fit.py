"""regmodel fit"""

from pathlib import Path
from typing import Annotated

import typer

from regmodel.cli import flags
from regmodel.cli.flags import number_or_none, option
from regmodel.cli.terminal import INTERRUPTED, guarding_stdout, note, print_json
from regmodel.errors import RegmodelError
from regmodel.report.formatting import printable


def fit(
    data: flags.Data = None,
    target: flags.Target = None,
    example: flags.Example = None,
    drop: flags.Drop = None,
    categorical: flags.Categorical = None,
    weights: flags.Weights = None,
    missing: flags.Missing = "error",
    na_values: flags.NaValues = None,
    transforms: flags.Transforms = None,
    interactions: Annotated[bool, option("Fit again with products of the chosen terms.", "--interactions")] = False,
    product: Annotated[
        list[str] | None, option("Offer the product of two terms. Repeat for more.", metavar="A,B")
    ] = None,
    include: flags.Include = None,
    exclude: flags.Exclude = None,
    group: flags.Group = None,
    rules: flags.Rules = None,
    max_correlation: Annotated[str, option("No two terms correlate beyond this.", metavar="X|none")] = "0.8",
    max_size: Annotated[str, option("The most columns in a model.", metavar="N|none")] = "none",
    alpha: Annotated[str, option("Every term is significant at this level.", metavar="X|none")] = "0.05",
    max_condition: Annotated[str, option("The largest condition number.", metavar="X|none")] = "30",
    max_rounds: Annotated[str, option("Rounds of cuts after failed checks.", metavar="N|none")] = "3",
    n_gammas: Annotated[str, option("Weights of the L1 term to try, counting 0.", metavar="N|none")] = "5",
    loss: flags.Loss = "ls",
    selection: Annotated[str, option("Cross-validation, or the published hold-out.", metavar="cv|holdout")] = "cv",
    bootstrap: Annotated[str, option("How residuals are resampled.", metavar="wild|residual")] = "wild",
    test_size: Annotated[float, option("The share of rows kept unseen.", metavar="X")] = 0.25,
    refit: Annotated[bool, option("Report unpenalised coefficients.")] = True,
    backend: flags.Backend = "auto",
    prove: Annotated[str, option("Which cells to prove.", metavar="best|all|none")] = "best",
    time_limit: Annotated[str, option("Seconds for the whole fit.", metavar="X|auto|none")] = "auto",
    n_jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    random_state: Annotated[
        int, option("The seed of the split and the bootstrap.", "--random-state", "--seed", metavar="N")
    ] = 0,
    explain: Annotated[list[str] | None, option("Say why a term is not in the model.", metavar="TERM")] = None,
    report: Annotated[Path | None, option("Write a self-contained HTML report.", metavar="FILE.html")] = None,
    save: flags.Save = None,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    no_header: flags.NoHeader = False,
    skip_rows: flags.SkipRows = None,
    sheet: flags.Sheet = None,
    encoding: flags.Encoding = None,
) -> None:
    """Find the three best small, significant, collinearity-free models."""
    flags.check_outputs([report, save], [data, rules])
    if interactions and product:
        raise RegmodelError(
            "--interactions finds products by itself, and --product names them. Give only one of the two."
        )
    from regmodel.cli.inputs import gather_rules, load_inputs
    from regmodel.cli.reading import FileOptions
    from regmodel.estimator import HolisticRegressor

    codes = flags.na_values_of(na_values)
    estimator = HolisticRegressor(
        gather_rules(rules, include, exclude, group),
        max_correlation=number_or_none("--max-correlation", max_correlation),
        max_size=number_or_none("--max-size", max_size, int),
        transforms=flags.transforms_of(transforms),
        interactions=[tuple(flags.names([pair])) for pair in product] if product else interactions,  # type: ignore[misc]
        loss=loss,
        n_gammas=number_or_none("--n-gammas", n_gammas, int),
        alpha=number_or_none("--alpha", alpha),
        max_condition=number_or_none("--max-condition", max_condition),
        max_rounds=number_or_none("--max-rounds", max_rounds, int),
        selection=selection,
        bootstrap=bootstrap,
        test_size=test_size,
        refit=refit,
        missing=missing,
        na_values=codes,
        backend=backend,
        prove=prove,
        time_limit=flags.time_limit_of(time_limit),
        n_jobs=n_jobs,
        scheduler=scheduler,
        verbose=verbose,
        random_state=random_state,
    )
    file_options = FileOptions(sep, decimal, not no_header, skip_rows, sheet, encoding)
    X, y, row_weights, left_out = load_inputs(
        data, example, target, file_options, drop, categorical, weights, include, codes
    )
    with guarding_stdout():
        estimator.fit(X, y, row_weights)
    outcome = estimator.outcome_.to_dict()
    # Files come first, since a pipe into `head` can end the command; and a failure in them must not lose the summary.
    try:
        if save:
            estimator.save(save)
        if report:
            estimator.report(report)
            note(f"Wrote the report to {report}.")
    finally:
        if not as_json:
            print(estimator.summary())
    explanations = {}
    try:
        for term in explain or ():
            known = printable(f"{term!r} was never a candidate: {left_out[term]}.") if term in left_out else None
            explanations[term] = known or estimator.explain(term)
    finally:
        if as_json:
            for text in filter(None, [outcome["verdict"], *outcome["notes"]]):
                note(text)
            print_json(outcome | ({"explanations": explanations} if explain else {}))
        elif explanations:
            print("", *explanations.values(), sep="\n")
    if estimator.outcome_.study.interrupted:
        raise typer.Exit(INTERRUPTED)

"""The `regmodel` command.

Every command is imported here, to make the help. So a command's file imports pandas and the rest inside its function,
in three steps: it checks its flags, it reads and checks the table, and only then it loads the code that fits. Loading
Pyomo, numba and scikit-learn takes several times as long as the first two steps, and a typo should not wait for that.
"""

import atexit
import gc
import sys
from typing import Annotated

import typer

import regmodel
from regmodel.cli.backends import backends
from regmodel.cli.bench import bench
from regmodel.cli.compile import compile_kernels
from regmodel.cli.effect import effect
from regmodel.cli.evaluate import evaluate
from regmodel.cli.fit import fit
from regmodel.cli.predict import predict
from regmodel.cli.scorecard import scorecard
from regmodel.cli.subset import subset
from regmodel.cli.terminal import note, warnings_as_notes

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (fit, subset, effect, scorecard, predict, evaluate, backends, bench):
    app.command()(command)
app.command("compile")(compile_kernels)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"regmodel {regmodel.__version__}")
        raise typer.Exit


@app.callback()
def _regmodel(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Small, significant, collinearity-free linear models that obey your rules, with a proof where one can be had.

    Try: regmodel fit --example diabetes
    """


def main(arguments: list[str] | None = None) -> None:
    # As it exits, Python searches all objects for cycles. With the libraries of a fit loaded, that takes a sixth of a
    # small job's time, to free memory that the system takes back anyway. Frozen objects are not searched.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A file or a pipe can hold any letter. A terminal may lack R² or a user's letters.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        with warnings_as_notes():
            app(arguments, prog_name="regmodel")
    except regmodel.RegmodelError as error:
        note(f"Error: {error}")
        sys.exit(2)

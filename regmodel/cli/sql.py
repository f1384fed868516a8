"""--sql and --dialect, which `fit`, `subset` and `predict` share."""

from pathlib import Path
from typing import TYPE_CHECKING

from regmodel.cli.terminal import note
from regmodel.errors import RegmodelError
from regmodel.files import write_text

if TYPE_CHECKING:
    from regmodel.results.model import Model


def check_dialect(path: Path | None, dialect: str | None) -> None:
    """Refuse a misspelt dialect before any fit."""
    if dialect is None:
        return
    if path is None:
        raise RegmodelError("--dialect says which database --sql is for. Add --sql FILE, or leave it out.")
    from regmodel.results.sql.databases import database_for

    database_for(dialect)


def write_sql(model: "Model", path: Path, dialect: str | None) -> None:
    dialect = dialect or "sqlite"
    write_text(path, model.to_sql(dialect) + "\n")
    note(f"Wrote the SQL for {dialect} to {path}.")

"""What sqlglot does not translate: how a database reads a cell, and where it would fail or go wrong in silence."""

from typing import ClassVar

from sqlglot import Dialect, Dialects, ErrorLevel, UnsupportedError, exp

from regmodel.errors import RegmodelError, unknown_name
from regmodel.results.sql.syntax import Sql, all_of, binary, call, double, negated, text, times, total, when

# Space, tab, line feed, carriage return and no-break space.
_BLANKS = (32, 9, 10, 13, 160)
# A number that is short enough for a double.
_NUMBER = "^-?(0|[1-9][0-9]{0,99})([.][0-9]{1,99})?([eE][-+]?[0-9]{1,2})?$"
# sqlglot also has names for languages that are not SQL.
_DIALECTS = sorted({dialect.value for dialect in Dialects} - {"", "dax", "prql", "tableau"})


class Database:
    """Any database that sqlglot knows. Its columns are taken to have the types of their values."""

    #: Whether a subquery with a WITH clause may read the row around it.
    has_steps: ClassVar[bool] = False
    #: Whether a product that rounds to 0 is an error.
    fails_on_underflow: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.dialect = Dialect.get_or_raise(name)

    def write(self, tree: Sql) -> str:
        self._require_distinct_names(tree)
        try:
            return tree.sql(self.dialect, unsupported_level=ErrorLevel.RAISE)
        except UnsupportedError as error:
            reason = str(error).splitlines()[0]
            raise RegmodelError(f"sqlglot cannot write this model for {self.name} ({reason}). Use predict.") from error

    def _require_distinct_names(self, tree: Sql) -> None:
        """A database that ignores case would read one column for both."""
        names: dict[str, str] = {}
        for name in sorted({column.name for column in tree.find_all(exp.Column) if column.this.quoted}):
            as_read = self.dialect.normalize_identifier(exp.to_identifier(name, quoted=True)).name
            if names.setdefault(as_read, name) != name:
                raise RegmodelError(
                    f"The columns {names[as_read]!r} and {name!r} differ only in case, which {self.name} ignores. "
                    "Rename one, and fit again."
                )

    def trimmed(self, cell: Sql) -> Sql:
        """The cell as text, without blanks at its ends."""
        return call(exp.Trim, text(cell))

    def holds_number(self, cell: Sql) -> Sql | None:
        """Whether the cell can be cast to a number. None where the cast of a word is an error."""
        return None

    def level_number(self, cell: Sql) -> Sql:
        """The number that a cell of any type spells, or NULL. Digits with a leading zero, as in 007, are a name."""
        return when(binary(exp.RegexpLike, self.trimmed(cell), _NUMBER), double(self.trimmed(cell)))

    def seconds(self, cell: Sql) -> Sql:
        """A date or a timestamp, as seconds since 1970."""
        raise self._no_dates()

    def months(self, cell: Sql) -> Sql:
        """The same as whole months since January 1970."""
        return total(times(12, self._part(cell, "year")), self._part(cell, "month"), -12 * 1970 - 1)

    def _part(self, cell: Sql, part: str) -> Sql:
        raise self._no_dates()

    def _no_dates(self) -> RegmodelError:
        return RegmodelError(
            f"The model reads dates, which regmodel writes for sqlite and postgres, and not for {self.name}. "
            "Fit with time=False (--time none), or with a time that is a number."
        )


class Sqlite(Database):
    """Any cell may hold a word, and its cast to a number is 0. Dates are text."""

    has_steps = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # A name in double quotes that is no column would be read as text. In backticks it is an error.
        self.dialect.IDENTIFIER_START = self.dialect.IDENTIFIER_END = "`"

    def trimmed(self, cell: Sql) -> Sql:
        return exp.Trim(this=text(cell), expression=_function("CHAR", *map(exp.Literal.number, _BLANKS)))

    def holds_number(self, cell: Sql) -> Sql:
        # For this comparison SQLite converts the cell only if the whole of it is a number.
        return binary(exp.EQ, double(cell), cell)

    def level_number(self, cell: Sql) -> Sql:
        has_leading_zero = binary(exp.Glob, self.trimmed(cell), "0[0-9]*")
        return when(all_of(self.holds_number(cell), negated(has_leading_zero)), double(cell))

    def seconds(self, cell: Sql) -> Sql:
        # %s has whole seconds, and %f less %S is their fraction.
        fraction = binary(exp.Sub, self._formatted(cell, "%f"), self._formatted(cell, "%S"))
        return total(self._formatted(cell, "%s"), fraction)

    def _part(self, cell: Sql, part: str) -> Sql:
        return self._formatted(cell, {"year": "%Y", "month": "%m"}[part])

    def _formatted(self, cell: Sql, pattern: str) -> Sql:
        return double(_function("STRFTIME", exp.Literal.string(pattern), cell))


class Postgres(Database):
    has_steps = True
    fails_on_underflow = True

    def write(self, tree: Sql) -> str:
        # The planner counts the cost of a subquery for every row, and then takes far longer to compile it than to run.
        advice = "/* If this is slow, SET jit = off. */ " if tree.find(exp.Subquery) else ""
        return advice + super().write(tree)

    def trimmed(self, cell: Sql) -> Sql:
        blanks, *others = (_function("CHR", exp.Literal.number(code)) for code in _BLANKS)
        for blank in others:
            blanks = exp.DPipe(this=blanks, expression=blank)
        return _function("BTRIM", text(cell), blanks)

    def seconds(self, cell: Sql) -> Sql:
        return self._part(cell, "epoch")

    def _part(self, cell: Sql, part: str) -> Sql:
        timestamp = exp.Cast(this=cell, to=exp.DataType.build("timestamp"))
        return double(exp.Extract(this=exp.var(part.upper()), expression=timestamp))


class SqlServer(Database):
    """Its plain text turns a letter outside the code page into a question mark, and it has no regular expressions."""

    def write(self, tree: Sql) -> str:
        return super().write(tree.transform(lambda node: exp.National(this=node.name) if node.is_string else node))

    def trimmed(self, cell: Sql) -> Sql:
        return call(exp.Trim, text(cell, "nvarchar(4000)"))

    def level_number(self, cell: Sql) -> Sql:
        return exp.TryCast(this=self.trimmed(cell), to=exp.DataType.build("double"))


class Oracle(Database):
    def trimmed(self, cell: Sql) -> Sql:
        """Text of unlimited length could not be compared."""
        return call(exp.Trim, text(cell, "varchar(4000)"))


def _function(name: str, *arguments: Sql) -> Sql:
    """One that only this database has, so that sqlglot writes it as it is."""
    return exp.Anonymous(this=name, expressions=list(arguments))


def database_for(dialect: str) -> Database:
    name = str(dialect).lower().replace("postgresql", "postgres")
    if name not in _DIALECTS:
        raise unknown_name("dialect", dialect, _DIALECTS)
    return {"sqlite": Sqlite, "postgres": Postgres, "tsql": SqlServer, "oracle": Oracle}.get(name, Database)(name)

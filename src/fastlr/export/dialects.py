"""How each engine reads a cell, whatever its column's type. The rest of a query is common SQL."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from sqlglot import exp, parse_one

from fastlr.cells.scalars import MISSING
from fastlr.export.query import Sql, string
from fastlr.support.errors import InputError, Option


class Dialect(NamedTuple):
    """Templates in the engine's own SQL, of a `cell` and of its trimmed `text`."""

    name: str
    number: str  # of a cell that is not missing; a word is an error
    code: str  # null unless the cell is a number
    zoned: str  # whether a time has a zone
    instant: str  # the Unix time of one that has
    clock: str  # the seconds since 1970 of one that has not
    item: str  # the number at `place`, from 0, among `numbers`: a constant spelt by `listed`
    listed: Callable[[list[str]], str]
    fence: str = ""  # see `Query`
    long: str = "CAST(value AS DOUBLE)"  # a `value` that may be very long, and that uses `cell`

    def filled(self, template: str, **values: Sql) -> Sql:
        def fill(node: Sql) -> Sql:
            return values[node.name] if isinstance(node, exp.Column) else node

        return _parsed(template, self.name).transform(fill)

    def text(self, cell: Sql) -> Sql:
        spelt = exp.Cast(this=cell, to=exp.DataType.build("text"))
        return exp.Coalesce(
            this=exp.Trim(this=spelt, expression=string(" \t\n\v\f\r")), expressions=[string("")]
        )

    def is_missing(self, text: Sql) -> Sql:
        return exp.In(this=text, expressions=list(map(string, [*MISSING, "-nan"])))


@cache
def _parsed(template: str, dialect: str) -> Sql:
    return parse_one(template, dialect=dialect)


_OFFSET = "':[0-9.]+ ?(Z|[+-][0-9:]+)$'"
_NUMERAL = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'"
# SQLite takes any word for 0, and has no way to raise an error but to quote it as a bad path.
_IS_NUMBER = "TYPEOF(cell) IN ('integer', 'real') OR CAST(text AS REAL) = text"
_REFUSAL = "JSON_TYPE('0', 'not a {}: ' || text)"
_NO_NUMBER = _REFUSAL.format("number")
_SECONDS = f"COALESCE(CAST(STRFTIME('%s', text) AS REAL), {_REFUSAL.format('date')})"

DIALECTS = {
    "duckdb": Dialect(
        "duckdb",
        number="CAST(cell AS DOUBLE)",
        code="TRY_CAST(text AS DOUBLE)",
        zoned=f"REGEXP_MATCHES(text, {_OFFSET})",
        instant="FLOOR(EPOCH(CAST(text AS TIMESTAMPTZ)))",
        clock="FLOOR(EPOCH(CAST(text AS TIMESTAMP)))",
        item="LIST_EXTRACT(CAST(numbers AS DOUBLE[]), CAST(place AS BIGINT) + 1)",
        listed=lambda numbers: f"[{','.join(numbers)}]",
    ),
    "sqlite": Dialect(
        "sqlite",
        number=f"CASE WHEN {_IS_NUMBER} THEN CAST(cell AS REAL) ELSE {_NO_NUMBER} END",
        code=f"CASE WHEN {_IS_NUMBER} THEN CAST(cell AS REAL) END",
        zoned="text GLOB '*:*[Z+-]*'",
        instant=_SECONDS,
        clock=_SECONDS,
        item="CAST(SUBSTR(CAST(numbers AS BLOB), place * 24 + 1, 24) AS REAL)",  # it has no arrays
        listed=lambda numbers: "".join(each.ljust(24) for each in numbers),
        fence="LIMIT -1 OFFSET 0",
    ),
    "postgres": Dialect(
        "postgres",
        number="CAST(cell AS DOUBLE PRECISION)",
        code=f"CASE WHEN text ~ {_NUMERAL} THEN CAST(text AS DOUBLE PRECISION) END",
        zoned=f"text ~ {_OFFSET}",
        instant="FLOOR(EXTRACT(EPOCH FROM CAST(cell AS TIMESTAMPTZ)))",
        clock="FLOOR(EXTRACT(EPOCH FROM CAST(cell AS TIMESTAMP)))",
        item="(CAST(numbers AS DOUBLE PRECISION[]))[CAST(place AS INT) + 1]",
        listed=lambda numbers: f"{{{','.join(numbers)}}}",
        fence="OFFSET 0",
    ),
    "spark": Dialect(
        "spark",
        number="CAST(cell AS DOUBLE)",
        code="TRY_CAST(text AS DOUBLE)",
        zoned=f"TYPEOF(cell) = 'timestamp' OR text RLIKE {_OFFSET}",
        instant="UNIX_SECONDS(CAST(cell AS TIMESTAMP_LTZ))",
        clock="UNIX_SECONDS(CAST(CAST(CAST(cell AS TIMESTAMP_NTZ) AS STRING) || 'Z' "
        "AS TIMESTAMP_LTZ))",
        item="GET(FROM_JSON(numbers, 'array<double>'), CAST(place AS INT))",
        listed=lambda numbers: f"[{','.join(numbers)}]",
        # Spark compiles a whole stage into one Java method, which may not pass 64 kB. It gives
        # that up where a lambda takes a column, and compiles the parts.
        long="CAST(value AS DOUBLE) + GET(ZIP_WITH(ARRAY(0e0), ARRAY(cell), (a, b) -> a), 0)",
    ),
}


def dialect_named(name: str) -> Dialect:
    if (found := DIALECTS.get(str(name).lower().replace("postgresql", "postgres"))) is None:
        raise InputError(Option("dialect"), f" must be one of {', '.join(DIALECTS)}, not {name!r}")
    return found

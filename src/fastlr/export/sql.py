"""A model as one SELECT, with the columns of `fastlr predict`."""

from collections.abc import Iterable, Sequence
from typing import Any

from fastlr.support.extras import needing

with needing("sql", "sqlglot"):
    from sqlglot import ErrorLevel, exp, parse_one

from fastlr.cells.names import apart
from fastlr.export.dialects import dialect_named
from fastlr.export.formula import formula_of, plain_answers
from fastlr.export.query import SOURCE, Query, Sql, case, chain, literal, nested, number, string
from fastlr.export.sql_terms import Terms
from fastlr.predictor import Predictor
from fastlr.support.errors import InputError, Option, quoted

# Past this, EXP and then a division underflow, which PostgreSQL takes for an error.
LARGEST_EXPONENT = 600.0
# Below this logit a sigmoid is an exponential, to the last bit.
TAIL = -40.0


def to_sql(
    predictor: Predictor, table: str, dialect: str = "duckdb", keep: str | Iterable[str] = ()
) -> str:
    """`table` may have dots, as in `schema.table`. The columns in `keep` come first."""
    engine, formula = dialect_named(dialect), formula_of(predictor, "SQL")
    keep = list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
    parts = table.split(".")
    if len(parts) > 3 or not all(parts):
        raise InputError(Option("table"), f" must be a table's name, not {quoted(table)}")
    headings = ["label", *(f"p_{label}" for label in predictor.classes.tolist())]
    _check_names([*formula.columns, *keep], [*parts, *headings], engine.name)

    fence = parse_one(f"SELECT 1 {engine.fence}", dialect=engine.name).args
    identifiers = [exp.to_identifier(part, quoted=True) for part in reversed(parts)]
    query = Query(
        exp.Table(**dict(zip(("this", "db", "catalog"), identifiers, strict=False))),
        {clause: fence[clause] for clause in ("limit", "offset") if fence.get(clause)},
        # SQLite miscounts a list of over 32,767 rows, and scans it for each row, unless grouped.
        grouped=engine.name == "sqlite",
    )
    kept = query.let([exp.column(name, SOURCE, quoted=True) for name in keep]) if keep else []
    logits = Terms(query, formula, engine).logits()
    answer = _thresholded if predictor.task.thresholded else _likeliest
    names = [*(apart(name, headings) for name in keep), *headings]
    outputs = zip(names, [*kept, *answer(predictor, query, logits)], strict=True)
    whole = query.select(list(outputs))
    return whole.sql(engine.name, copy=False, unsupported_level=ErrorLevel.RAISE)


def _check_names(columns: list[str], others: list[str], dialect: str) -> None:
    """Refuses those that the engine would silently read as other names."""
    for name in [*columns, *others]:
        if not name or "\0" in name or (dialect == "spark" and "${" in name):
            raise ValueError(f"{dialect} cannot spell the name {quoted(name)}; rename it and refit")
    seen: dict[Any, str] = {}
    for name in columns:
        read = name.encode()[:63] if dialect == "postgres" else name.lower()
        if seen.setdefault(read, name) != name:
            both = f"{quoted(seen[read])} and {quoted(name)}"
            raise ValueError(f"{dialect} takes the columns {both} for one; rename one and refit")


def _exp(value: Sql) -> Sql:
    """GREATEST would turn a null into a number."""
    bounds = [(value < number(-LARGEST_EXPONENT), -1), (value > number(LARGEST_EXPONENT), 1)]
    held = case([(past, number(sign * LARGEST_EXPONENT)) for past, sign in bounds], value)
    return exp.Exp(this=held)


def _sigmoid(logit: Sql) -> Sql:
    return number(1) / (number(1) + _exp(-logit))


def _greatest(values: Sequence[Sql]) -> Sql:
    return nested(lambda group: exp.Greatest(this=group[0], expressions=group[1:]), values)


def _likeliest(predictor: Predictor, query: Query, logits: list[Sql]) -> list[Sql]:
    task, answers = predictor.task, list(map(literal, plain_answers(predictor)))
    top = query.named(_greatest(logits))
    lift = case([(top < number(TAIL), top - number(TAIL))], number(0))

    def odds(logit: Sql) -> Sql:
        return _exp(logit - top) if task.softmax else _sigmoid(logit - lift)

    total = query.named(chain(exp.Add, list(map(odds, logits))))
    label = case(zip(logits, answers, strict=False), of=top)
    if predictor.threshold is not None:
        label = case(
            [(odds(top) / total < number(predictor.threshold), answers[task.fallback_place])], label
        )
    return [label, *(odds(logit) / total for logit in logits)]


def _thresholded(predictor: Predictor, query: Query, logits: list[Sql]) -> list[Sql]:
    task, answers = predictor.task, plain_answers(predictor)

    def chosen(logit: Sql, threshold: float, yes: Sql, no: Sql) -> Sql:
        said = logit > number(0) if threshold == 0.5 else _sigmoid(logit) >= number(threshold)
        return case([(said, yes), (logit.is_(exp.null()).not_(), no)])

    if task.binary:
        signed = [-logits[0], logits[0]]
        yes, no = literal(answers[task.positive]), literal(answers[1 - task.positive])
        return [chosen(signed[task.positive], predictor.threshold, yes, no), *map(_sigmoid, signed)]
    each = zip(logits, predictor.threshold, answers, strict=True)
    marks = [chosen(logit, least, string(f"|{name}"), string("")) for logit, least, name in each]
    joined = query.named(chain(exp.DPipe, marks))
    label: Sql = exp.Substring(this=joined, start=exp.Literal.number(2))
    if task.at_least_one:
        names = (string(str(name)) for name in answers)
        best = case(zip(logits, names, strict=True), of=query.named(_greatest(logits)))
        label = case([(joined.eq(string("")), best)], label)
    return [label, *map(_sigmoid, logits)]

"""A SELECT that is built in stages, each of which names some values for the later ones."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

Sql = Any  # a SQLGlot expression

SOURCE, BEFORE = "source", "earlier"  # what the first stage, and each other, calls its input
# SQLite joins at most 64 tables, and every planner slows down long before that.
MOST_JOINS = 24
# Operands in one chain or call. SQLite bounds a call's arguments and an expression's depth.
MOST_OPERANDS = 30
# Quotes do not protect these everywhere: Spark, for one, expands `${name}` before it parses.
_UNQUOTABLE = re.compile(r"([\x00-\x1f\x7f]|\$(?={))")


def number(value: float) -> Sql:
    """With an exponent, which makes it a double and not a decimal."""
    spelt = repr(float(value))
    return exp.Literal(this=spelt if "e" in spelt else f"{spelt}e0", is_string=False)


def string(text: str) -> Sql:
    parts = [
        exp.Chr(expressions=[exp.Literal.number(ord(part))])
        if odd % 2
        else exp.Literal.string(part)
        for odd, part in enumerate(_UNQUOTABLE.split(text))
        if part or not text
    ]
    return chain(exp.DPipe, parts)


def literal(value: Any) -> Sql:
    if isinstance(value, str):
        return string(value)
    return number(value) if isinstance(value, float) else exp.convert(value)


def nested(combine: Callable[[Sequence[Sql]], Sql], operands: Sequence[Sql]) -> Sql:
    while len(operands) > 1:
        groups = (
            operands[at : at + MOST_OPERANDS] for at in range(0, len(operands), MOST_OPERANDS)
        )
        operands = [combine(group) if group[1:] else group[0] for group in groups]
    return operands[0]


def chain(operator: type, operands: Sequence[Sql]) -> Sql:
    """In brackets, and without the copies that SQLGlot's own operators make."""

    def combine(group: Sequence[Sql]) -> Sql:
        whole = group[0]
        for operand in group[1:]:
            whole = operator(this=whole, expression=operand)
        return exp.Paren(this=whole)

    return nested(combine, operands)


def case(branches: Iterable[tuple[Sql, Sql]], default: Sql = None, of: Sql = None) -> Sql:
    ifs = [exp.If(this=condition, true=value) for condition, value in branches]
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else default


@dataclass
class Stage:
    values: dict[str, Sql] = field(default_factory=dict)
    joins: list[str] = field(default_factory=list)


class Query:
    """`fence` ends each stage. It keeps the engine from copying a value to wherever it is used."""

    def __init__(self, table: Sql, fence: dict[str, Sql], grouped: bool) -> None:
        self._table, self._fence, self._grouped = table, fence, grouped
        self._stages: list[Stage] = []
        self._made_in: dict[str, int] = {}
        self._lists: dict[str, tuple[Sql, Sql]] = {}  # each joined list, and the value it matches

    def join(self, key: Sql, pairs: Sequence[tuple[Sql, Sql]]) -> Sql:
        """The second of the pair whose first equals `key`, or null, for use in one `let`."""
        name, *headings = map(exp.to_identifier, [f"fastlr_list{len(self._lists) + 1}", "k", "v"])
        rows: Sql = exp.Values(expressions=[exp.Tuple(expressions=list(pair)) for pair in pairs])
        if self._grouped:
            rows = exp.Select(expressions=[exp.Star()], from_=exp.From(this=rows))
            rows = rows.group_by("1", copy=False)
        alias = exp.TableAlias(this=name, columns=headings)
        self._lists[name.name] = exp.CTE(this=rows, alias=alias), key
        return exp.column("v", name.name)

    def joins(self, values: Iterable[Sql]) -> list[str]:
        tables = (column.table for value in values for column in value.find_all(exp.Column))
        return [table for table in dict.fromkeys(tables) if table in self._lists]

    def let(self, values: Sequence[Sql]) -> list[Sql]:
        """Names for these values, which are computed in the first stage that can."""
        joins = self.joins(values)
        place = 1 + max(map(self._made_in.__getitem__, self._used(values, joins)), default=-1)
        while joins and any(
            stage.joins and len(stage.joins + joins) > MOST_JOINS
            for stage in self._stages[place : place + 1]
        ):
            place += 1
        if place == len(self._stages):
            self._stages.append(Stage())
        named = {f"v{len(self._made_in) + at}": value for at, value in enumerate(values, 1)}
        self._stages[place].values |= named
        self._stages[place].joins += joins
        self._made_in |= dict.fromkeys(named, place)
        return [exp.column(name, BEFORE) for name in named]

    def named(self, value: Sql) -> Sql:
        return self.let([value])[0]

    def _used(self, values: Iterable[Sql], joins: Iterable[str] = ()) -> set[str]:
        values = [*values, *(self._lists[name][1] for name in joins)]
        columns = (column for value in values for column in value.find_all(exp.Column))
        return {column.name for column in columns if column.table == BEFORE}

    def select(self, outputs: Sequence[tuple[str, Sql]]) -> Sql:
        """Each stage passes on only what a later one uses."""
        wanted, stages = self._used(value for _, value in outputs), []
        for place, stage in reversed(list(enumerate(self._stages))):
            names = sorted(wanted, key=lambda name: int(name[1:]))
            values = [stage.values.get(name) or exp.column(name, BEFORE) for name in names]
            select = self._select(list(zip(names, values, strict=True)), place, quoted=False)
            for name in stage.joins:
                on = exp.EQ(this=self._lists[name][1], expression=exp.column("k", name))
                select.append("joins", exp.Join(this=exp.table_(name), on=on, side="LEFT"))
            for clause, value in self._fence.items():
                select.set(clause, value)
            alias = exp.TableAlias(this=exp.to_identifier(f"fastlr_stage{place + 1}"))
            stages.append(exp.CTE(this=select, alias=alias))
            wanted = self._used(values, stage.joins)
        whole = self._select(outputs, len(self._stages), quoted=True)
        lists = [cte for cte, _ in self._lists.values()]
        whole.set("with_", exp.With(expressions=[*lists, *stages[::-1]]))
        return whole

    def _select(self, values: Sequence[tuple[str, Sql]], place: int, quoted: bool) -> Sql:
        aliased = [
            exp.Alias(this=value, alias=exp.to_identifier(name, quoted)) for name, value in values
        ]
        table = exp.table_(f"fastlr_stage{place}") if place else self._table
        source = exp.alias_(table, BEFORE if place else SOURCE, table=True)
        return exp.Select(expressions=aliased).from_(source, copy=False)

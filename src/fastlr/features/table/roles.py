"""What each column is for, and what the user has declared of it."""

from numbers import Integral
from typing import Any

from fastlr.cells.names import find_column
from fastlr.features.table.options import ROLE_OPTIONS, TableOptions

ROLES = ("number", "category", "date", "text", "tags", "vector", "drop")


class Roles(dict[str, str]):
    """Each training column's role. It prints as a line for each role."""

    def having(self, role: str) -> list[str]:
        return [name for name in self if self[name] == role]

    def __str__(self) -> str:
        groups = {role: ", ".join(self.having(role)) for role in ROLES}
        return "\n".join(f"{role:<9} {names}" for role, names in groups.items() if names)


def resolve(column: Any, header: list[str]) -> str:
    """The header's name for a column given by name or, if no name is that number, by position."""
    if isinstance(column, Integral) and str(column) not in header:
        if isinstance(column, bool) or not -len(header) <= int(column) < len(header):
            raise ValueError(f"{column} is no position among the table's {len(header)} columns")
        return header[int(column)]
    return find_column(str(column), header)


def declared(options: TableOptions, header: list[str]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for option, role in ROLE_OPTIONS.items():
        for name in (resolve(column, header) for column in getattr(options, option)):
            if roles.setdefault(name, role) != role:
                raise ValueError(f'column "{name}" is given two roles, {roles[name]} and {role}')
    return roles

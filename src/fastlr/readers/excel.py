"""Excel and OpenDocument workbooks. Cells of text are typed as a CSV's are."""

import warnings
from collections.abc import Iterator

import pyarrow as pa

from fastlr.cells.arrow import strings
from fastlr.readers.bounds import EDGE_ROWS, SAMPLE_ROWS, count_footer, find_header, first_row
from fastlr.readers.files import File
from fastlr.readers.sheet import Request, Sheet, once, with_numbers

# Cells in one batch: about as much text as a block of CSV.
BATCH_CELLS = 500_000


def _text(cell: object) -> str:
    text = str(cell)
    return text.removesuffix(".0") if isinstance(cell, float) else text.strip()


def _sample(rows: list[list]) -> list[list[str]]:
    return [list(map(_text, row)) for row in rows[:SAMPLE_ROWS]]


def _visible_sheets(file: File) -> dict[str, list[list]]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise ValueError(
            f"reading {file.name} needs fastlr's excel extra: pip install python-calamine"
        ) from None

    try:
        with open(file.path, "rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in names
        }
    except calamine.CalamineError as error:
        raise ValueError(f"{file.name} cannot be read as an Excel workbook: {error}") from None


def _rows(file: File, request: Request) -> list[list]:
    """The cells of the sheet that has the expected columns; of several, the largest."""
    sheets = {name: rows for name, rows in _visible_sheets(file).items() if rows}
    if not sheets:
        return []
    samples = {name: _sample(rows) for name, rows in sheets.items()}
    headers = {name: sample[first_row(sample, request)] for name, sample in samples.items()}
    chosen = max(
        sheets, key=lambda name: (request.n_expected(headers[name]), sum(map(len, sheets[name])))
    )
    if alike := [name for name in sheets if name != chosen and headers[name] == headers[chosen]]:
        warnings.warn(
            f'only sheet "{chosen}" of {file.name} is read, though "{alike[0]}" has the same '
            "columns; to read both, put their rows on one sheet or save each as a file",
            stacklevel=2,
        )
    return sheets[chosen]


def _column(cells: list) -> pa.Array:
    texts = strings([_text(cell) or None for cell in cells])
    return with_numbers(texts, [type(cell) in (int, float) for cell in cells])


def open_excel(file: File, request: Request) -> Sheet:
    rows, warn = _rows(file, request), once()
    start, width, positions = find_header(_sample(rows), request, file.name, warn)
    rows = rows[start:]
    if width > 1:
        footer = count_footer(_sample(rows[-EDGE_ROWS:]), _sample(rows), file.name, warn)
        rows = rows[: len(rows) - footer]
    if not request.predicting:  # where each row needs an answer
        rows = [row for row in rows if row.count("") < len(row)]

    def batches(names: list[str]) -> Iterator[pa.Table]:
        step = BATCH_CELLS // width
        for first in range(0, max(len(rows), 1), step):
            part = rows[first : first + step]
            yield pa.table(
                {name: _column([row[positions[name]] for row in part]) for name in names}
            )

    return Sheet(pa.schema([(name, pa.string()) for name in positions]), batches)

"""Excel and OpenDocument workbooks. Cells are turned to text and then typed as a CSV's are."""

import warnings
from collections.abc import Iterator

import pyarrow as pa

from fastlr.cells.arrow import strings
from fastlr.readers.files import File
from fastlr.readers.sheet import SAMPLE_ROWS, Request, Sheet, find_header, first_row, tidy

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


def open_excel(file: File, request: Request) -> Sheet:
    rows = _rows(file, request)
    skipped, width, positions = find_header(_sample(rows), request, file.name)

    def batches(names: list[str]) -> Iterator[pa.Table]:
        step = BATCH_CELLS // width
        for start in range(skipped, max(len(rows), skipped + 1), step):
            part = rows[start : start + step]
            cells = {str(at): strings([_text(r[at]) or None for r in part]) for at in range(width)}
            yield tidy(pa.table(cells), {name: positions[name] for name in names}, request)

    return Sheet(pa.schema([(name, pa.string()) for name in positions]), batches)

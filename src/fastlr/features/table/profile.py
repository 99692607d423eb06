"""What one column's cells have shown so far, and the role that follows from it.

It keeps little, and nothing that depends on how the rows were cut into batches.
"""

import re
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells import conversions
from fastlr.cells.arrow import Cells, Spelling, from_numpy, is_list, is_string, plain
from fastlr.cells.containers import as_array, present
from fastlr.cells.evidence import (
    KINDS,
    Evidence,
    infer_type,
    kind_of,
    without_missing,
)
from fastlr.cells.grammar import cast
from fastlr.cells.parsing import gather
from fastlr.features.table.frames import Frame
from fastlr.features.table.identifiers import Repeats, Steps
from fastlr.features.table.lists import ListShapes
from fastlr.support.errors import InputWarning, Option

# Strings examined to tell sentences from categories, and how much of each.
SAMPLE_ROWS, SAMPLE_CHARACTERS = 1000, 200
# The mean words a cell that make a column text: if its cells seldom repeat, and if they often do.
WORDS_IF_DISTINCT, WORDS_IF_REPEATED = 3, 5
# Up to this many phrases are levels however long they are, if on average they repeat this often.
FEW_PHRASES, PHRASE_REPEATS = 100, 4
# This many numerals, most with no leading zero, are amounts of which a few were padded.
ROWS_FOR_AMOUNTS = 100
# Padded numerals with up to this many values, such as days and hours, do as well as categories.
FEW_CODES = 31

# Far quicker than parsing: no digit (and not "inf" or "infinity"), or a digit right after a letter.
_PLAINLY_A_WORD = r"(?i)^[^0-9０-９]*[^0-9０-９fy]$|[a-df-su-z]\d"
# Two characters of a script without spaces (Thai to Myanmar, Khmer, kana, Han) count as a word.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")
_CODE_NAME = re.compile(
    r"(?i)zip|postal|code|plz|fips|phone|sku|isbn|(\b|_)(cep|pin)\b|邮编|[编代号]码"
)


class Profile:
    def __init__(self, name: str, declared: str | None, named_as_id: bool) -> None:
        self.name, self.declared, self.named_as_id = name, declared, named_as_id
        self.type: Any = None  # that of the first values
        self.spelling: Spelling = {}
        self.categorical = self.huge = self.mixed = False
        self.steps, self.repeats, self.shapes = Steps(), Repeats(), ListShapes()
        self.whole = True  # whether every typed number is, in a column with the name of an ID
        # Of strings: the first ones, some from all over with their places, and what they spell.
        self.first = self.spread = pa.nulls(0, pa.large_string())
        self.places = np.empty(0)
        self.evidence: Evidence | None = (
            Evidence(f'column "{name}"', declared) if declared in (None, *KINDS) else None
        )
        self.numerals, self.n_strings, self.n_padded = True, 0, 0

    def add(self, frame: Frame, rows: np.ndarray, places: np.ndarray, share: float) -> None:
        """Of all the rows so far, those whose `places` are below `share` are a sample."""
        cells = frame.cells(self.name)
        if isinstance(cells, list):  # a word may come after many numbers
            self.mixed |= conversions.holds_numbers(cells)
            cells = as_array(cells)
        if not len(first := _first_values(cells)):
            return
        self.type = self.type or first.type
        self.categorical |= pa.types.is_dictionary(cells.type)
        if (spelling := frame.spelling(self.name)) is not None:
            self.spelling, self.evidence = spelling | self.spelling, None
        if self.declared not in (None, *KINDS) or (self.categorical and not self.declared):
            return
        if is_list(first.type):
            self.shapes.add(cells)
        elif is_string(first.type):
            self._add_sample(cells, first, rows, places, share)
            self._add_strings(cells)
        elif conversions.is_numeric(first.type) and not self.declared:
            self._add_numbers(cells, first)
        else:
            return
        if self.named_as_id and self.whole and not is_list(first.type):
            self.repeats.add(cells)

    def _add_numbers(self, cells: Cells, first: pa.Array) -> None:
        if pa.types.is_integer(first.type):
            extremes = pc.min_max(cells).as_py().values()
            self.huge |= max(map(abs, extremes)) >= 2**53
        elif self.named_as_id:
            numbers = _numbers(cells)
            self.whole &= not ((abs(numbers) >= 2**53) | (np.floor(numbers) < numbers)).any()
            if pa.types.is_float32(first.type):  # which holds no larger ID exactly
                self.whole &= not (abs(numbers) >= 2**24).any()
        for part in cells[:SAMPLE_ROWS], cells[SAMPLE_ROWS:]:  # most columns show it at once
            if self.steps.possible:
                self.steps.add(_numbers(part))

    def _add_sample(
        self, cells: Cells, first: pa.Array, rows: np.ndarray, places: np.ndarray, share: float
    ) -> None:
        def starts(array: pa.Array) -> pa.Array:
            return pc.utf8_slice_codeunits(array.cast(pa.large_string()), 0, SAMPLE_CHARACTERS)

        if len(self.first) < SAMPLE_ROWS:
            self.first = pa.concat_arrays([self.first, starts(first)])[:SAMPLE_ROWS]
            if len(self.first) == SAMPLE_ROWS and self._begins_with_words():
                self.evidence = None
        drawn = plain(cells).take(from_numpy(rows))
        kept = self.places < share
        self.spread = pa.concat_arrays([self.spread.filter(from_numpy(kept)), starts(drawn)])
        self.places = np.append(self.places[kept], places)

    def _begins_with_words(self) -> bool:
        """Such a column stays strings at any rate."""
        if self.declared or not self.evidence:
            return False
        values = without_missing(self.first)
        worded = pc.match_substring_regex(values, _PLAINLY_A_WORD).true_count
        if 2 * worded > len(values) - values.null_count:
            return True
        start = gather(Evidence(""), self.first)
        return bool(start.n_values and start.mostly_words)

    def _add_strings(self, cells: Cells) -> None:
        self.numerals &= cast(without_missing(self.first), pa.float64()) is not None
        if not (self.numerals or self.evidence):
            return
        values = present(cells)
        self.n_strings += len(values)
        if self.evidence:
            gather(self.evidence, values)
        if self.numerals and len(values := without_missing(values).drop_null()):
            numbers = cast(values, pa.float64())
            zeros = values.filter(pc.starts_with(values, "0"))
            self.n_padded += pc.match_substring_regex(zeros, r"^0\d+$").true_count
            self.numerals = numbers is not None and pc.max(pc.abs(numbers)).as_py() < 1e15
            if self.numerals and self.steps.possible:
                self.steps.add(_numbers(numbers))

    def parsed_type(self, typed: bool) -> pa.DataType | None:
        """That of the numbers or dates which its strings are. The table may have `typed` numbers.

        Whatever typed those would have typed plain whole numbers too, were they not meant as IDs.
        """
        evidence = self.evidence
        if not (evidence and len(self.first)) or self._begins_with_words():
            return None
        if typed and evidence.whole and not self.mixed and evidence.n_values == self.n_strings:
            return None
        kind = infer_type([evidence])
        return None if is_string(kind) else kind

    def role(self, parsed: pa.DataType | None) -> str:
        """By its cells alone, and before the rows' IDs and counters are dropped."""
        kind = self.type
        if kind is None:
            return "drop"
        if self.declared or self.categorical:
            return self.declared or "category"
        if parsed is not None or conversions.is_numeric(kind):
            whole = self.whole if parsed is None else pa.types.is_integer(parsed)
            if self.huge or (self.named_as_id and whole):
                return "category"
            return "number" if parsed is None else kind_of(parsed)
        if pa.types.is_duration(kind):
            return "number"
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return "date"
        if is_list(kind):
            return self.shapes.role(self.name)
        return self._role_of_strings() if is_string(kind) else "category"

    def _role_of_strings(self) -> str:
        sample = present(self.spread)
        sample = sample if 10 * len(sample) >= len(self.first) else self.first
        distinct = sample.unique()
        coded = self.named_as_id or _CODE_NAME.search(self.name)
        if self.numerals and self.n_padded and not coded and len(distinct) > FEW_CODES:
            if self.n_strings >= max(ROWS_FOR_AMOUNTS, 2 * self.n_padded + 1):
                return "number"
            doubt = f'column "{self.name}" has numerals with leading zeros, so it is a category; '
            ways = Option("number", ...), " if they are amounts, or ", Option("categorical", ...)
            warnings.warn(InputWarning(doubt, "name it in ", *ways), stacklevel=2)
        if len(distinct) <= min(FEW_PHRASES, len(sample) / PHRASE_REPEATS):
            return "category"
        words = sum(len(_WORD.findall(text)) for text in distinct.to_pylist()) / len(distinct)
        enough = WORDS_IF_DISTINCT if len(distinct) > len(sample) / 2 else WORDS_IF_REPEATED
        return "text" if words >= enough else "category"


def _first_values(cells: Cells) -> pa.Array:
    """The first that are present. There are none only if the whole column has none."""
    size = SAMPLE_ROWS
    found = present(cells[:size])
    while len(found) < SAMPLE_ROWS and size < len(cells):
        size *= 8
        found = present(cells[:size])
    return found[:SAMPLE_ROWS]


def _numbers(cells: Cells) -> np.ndarray:
    numbers = np.empty(len(cells))
    conversions.read_numbers(cells, numbers)
    return numbers

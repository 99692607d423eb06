# The user's strings, as pointers that kernels can follow without the GIL.

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdlib cimport calloc

from fastlr.features.text.unicode cimport UTF8, Encoding

from collections.abc import Sequence

cdef tuple STRINGS = (str, bytes, bytearray)


cdef bint is_row(item) except -1:
    return isinstance(item, (list, tuple, np.ndarray, Sequence)) and not isinstance(item, STRINGS)


cdef str as_string(item, Py_ssize_t position):
    """The text of an item that need not be a `str`: tokens, a row of one cell, a missing value."""
    if isinstance(item, str):
        return str.__str__(item)
    if is_row(item):
        if len(item) == 1 and not is_row(item[0]):
            return as_string(item[0], position)
        try:
            return "\0".join(item)
        except TypeError:
            raise TypeError(f"text {position} is a list whose tokens are not all str") from None
    if item is None or (isinstance(item, (float, np.floating)) and item != item):
        return ""
    if type(item).__name__ == "NAType":  # pandas.NA, without importing pandas
        return ""
    remedy = "decode it" if isinstance(item, bytes) else "convert it with str()"
    raise TypeError(f"text {position} is of type {type(item).__name__}, not str; {remedy} first")


@cython.final
cdef class Texts:
    """A batch of texts, which borrows their memory and keeps its owners alive."""

    cdef Text* items
    cdef list owners
    cdef readonly Py_ssize_t count
    cdef readonly size_t size  # code units in all
    cdef readonly bint segmented  # whether any is a list of several tokens

    def __cinit__(self, Py_ssize_t count):
        self.items = <Text*>calloc(max(count, 1), sizeof(Text))
        if self.items == NULL:
            raise MemoryError
        self.count = count
        self.owners = []

    def __dealloc__(self):
        free(self.items)

    cdef int check_range(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        if not 0 <= start <= stop <= self.count:
            raise ValueError(f"there are no texts {start} to {stop} among {self.count}")
        return 0

    def borrow_utf8(
        self,
        Py_ssize_t first,
        const uint8_t[::1] data,
        const int64_t[::1] starts,
        const int64_t[::1] ends,
    ):
        """Makes the slices of `data` the texts from `first` on."""
        cdef Py_ssize_t i
        self.check_range(first, first + starts.shape[0])
        self.owners.append(data)
        for i in range(min(starts.shape[0], ends.shape[0])):
            if not 0 <= starts[i] <= ends[i] <= data.shape[0]:
                raise ValueError(f"the Arrow column is damaged: text {first + i} lies outside it")
            with cython.boundscheck(False):  # the address of what may be empty
                self.items[first + i] = Text(&data[starts[i]], ends[i] - starts[i], UTF8, 0)
            self.size += ends[i] - starts[i]

    def sizes(self, Py_ssize_t start, Py_ssize_t stop):
        """The code units of each of these texts."""
        self.check_range(start, stop)
        cdef int64_t[::1] sizes = np.empty(stop - start, np.int64)
        cdef Py_ssize_t i
        for i in range(start, stop):
            sizes[i - start] = self.items[i].size
        return np.asarray(sizes)

    def count_longer(self, size_t limit):
        """How many texts have over `limit` characters, whatever their encoding."""
        cdef Py_ssize_t i, longer = 0
        cdef size_t at, length
        cdef Text text
        for i in range(self.count):
            text = self.items[i]
            length = text.size
            if text.encoding == UTF8 and limit < text.size <= 4 * limit:
                for at in range(text.size):
                    length -= text.data[at] & 0xC0 == 0x80
            longer += length > limit
        return longer


def texts_from_list(list items):
    """Strings are read as Python stores them: encoding would cache a copy inside each."""
    cdef list strings = items[:]  # another thread may change the caller's list
    cdef Texts texts = Texts.__new__(Texts, len(strings))
    cdef Py_ssize_t i
    cdef uint32_t n_cells
    texts.owners = strings
    for i in range(texts.count):
        string, n_cells = strings[i], 0
        if not isinstance(string, str):
            n_cells = min(len(string), 2) if is_row(string) else 0
            texts.segmented |= n_cells > 1
            string = strings[i] = as_string(string, i)
        texts.items[i] = Text(
            <const uint8_t*>PyUnicode_DATA(string),
            PyUnicode_GET_LENGTH(string),
            <Encoding>PyUnicode_KIND(string),
            n_cells,
        )
        texts.size += texts.items[i].size
    return texts

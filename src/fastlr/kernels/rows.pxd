# The matrix as kernels see it, and the products of its rows with a table of columns × lanes.
# Kernels read the matrix through `multiply` or `unpack`, so its storage forms are known only here.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t, uint16_t

# Compilers do not reliably keep a row's lanes in SIMD registers, so the registers are named as
# types. Where there are no such types they are single numbers, and the same code still holds.
cdef extern from *:
    """
    #if defined(__GNUC__)
    /* Without the asm, GCC deletes a function that only prefetches, as having no effect. */
    #define fastlr_prefetch(address) ({ __builtin_prefetch(address); __asm__ volatile(""); })
    #define fastlr_stay_scalar() __asm__ volatile("")
    #define FASTLR_VECTOR(size) __attribute__((vector_size(size), aligned(4), may_alias))
    #else
    #define fastlr_prefetch(address) ((void) 0)
    #define fastlr_stay_scalar() ((void) 0)
    #define FASTLR_VECTOR(size)
    #endif
    #if defined(__AVX__)
    #define FASTLR_WIDE 32
    #else
    #define FASTLR_WIDE 16
    #endif
    typedef double wide_doubles FASTLR_VECTOR(FASTLR_WIDE);
    typedef double narrow_doubles FASTLR_VECTOR(16);
    typedef float wide_floats FASTLR_VECTOR(FASTLR_WIDE);
    typedef float narrow_floats FASTLR_VECTOR(16);
    """
    void prefetch "fastlr_prefetch"(const void* address) noexcept nogil
    # In a loop of indexed loads, stops the vectoriser, whose version of it is twice as slow.
    void stay_scalar "fastlr_stay_scalar"() noexcept nogil
    ctypedef double wide_doubles
    ctypedef double narrow_doubles
    ctypedef float wide_floats
    ctypedef float narrow_floats

cdef enum Form:
    SHORT_ONES  # 16-bit indices, no values
    ONES
    FLOATS
    DOUBLES
    DENSE_FLOATS
    DENSE_DOUBLES

cdef enum Product:
    GATHER  # buffer[row] += x[row] · table
    SCATTER  # table += x[row]ᵀ buffer[row]
    SCATTER_SQUARES  # the same with x squared

cdef struct Matrix:
    Form form
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    const int64_t* indptr  # NULL when dense
    const char* indices
    const char* values
    Py_ssize_t index_size  # in bytes; 0 when absent
    Py_ssize_t value_size

# One row in each form.
cdef struct ShortOnes:
    const uint16_t* indices
cdef struct Ones:
    const int32_t* indices
cdef struct Floats:
    const int32_t* indices
    const float* values
cdef struct Doubles:
    const int32_t* indices
    const double* values
cdef struct DenseFloats:
    const float* values
cdef struct DenseDoubles:
    const double* values

ctypedef fused Row:
    ShortOnes
    Ones
    Floats
    Doubles
    DenseFloats
    DenseDoubles

# A tile is a few registers of lanes.
cdef struct Doubles4:
    wide_doubles vectors[4]
cdef struct Doubles2:
    wide_doubles vectors[2]
cdef struct Doubles1:
    wide_doubles vectors[1]
cdef struct DoublesHalf:
    narrow_doubles vectors[1]
cdef struct Floats2:
    wide_floats vectors[2]
cdef struct Floats1:
    wide_floats vectors[1]
cdef struct FloatsHalf:
    narrow_floats vectors[1]

ctypedef fused FloatTile:
    Floats2
    Floats1
    FloatsHalf

ctypedef fused Tile:
    Doubles4
    Doubles2
    Doubles1
    DoublesHalf
    Floats2
    Floats1
    FloatsHalf

ctypedef fused real:
    float
    double


cdef inline const char* address(array) except? NULL:
    """Where a C-ordered array's data lies, or NULL for None. The caller keeps the array alive."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef const char* data = <const char*> view.buf
    PyBuffer_Release(&view)
    return data


cdef inline int64_t row_start(const Matrix* x, Py_ssize_t i) noexcept nogil:
    return x.indptr[i] if x.indptr else i * x.n_columns


cdef inline Matrix span(Matrix x, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """A view of up to `count` rows from `first` on."""
    x.n_rows = min(count, x.n_rows - first)
    if x.indptr:
        x.indptr += first
    else:
        x.values += first * x.n_columns * x.value_size
    return x


cdef inline Py_ssize_t open_row(const Matrix* x, Py_ssize_t i, Row* row) noexcept nogil:
    """Point `row` at row `i` and return its length."""
    cdef int64_t start = row_start(x, i)
    if Row is ShortOnes:
        row.indices = <const uint16_t*> x.indices + start
    elif Row is Ones or Row is Floats or Row is Doubles:
        row.indices = <const int32_t*> x.indices + start
    if Row is Floats or Row is DenseFloats:
        row.values = <const float*> x.values + start
    elif Row is Doubles or Row is DenseDoubles:
        row.values = <const double*> x.values + start
    return row_start(x, i + 1) - start


cdef inline Py_ssize_t column(Row row, Py_ssize_t entry) noexcept nogil:
    if Row is DenseFloats or Row is DenseDoubles:
        return entry
    else:
        return row.indices[entry]


cdef inline double value(Row row, Py_ssize_t entry) noexcept nogil:
    if Row is ShortOnes or Row is Ones:
        return 1.0
    else:
        return row.values[entry]


cdef inline real term(Row row, Py_ssize_t e, const real* table, Py_ssize_t lanes) noexcept nogil:
    return <real> value(row, e) * table[column(row, e) * lanes]


cdef inline double dot(
    Row row, Py_ssize_t length, const real* table, Py_ssize_t lanes
) noexcept nogil:
    """Summed in strands that do not wait for each other: compilers may not reorder additions."""
    cdef real strands[16]
    cdef real a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t e = 0, k
    if (Row is DenseFloats or Row is DenseDoubles) and lanes == 1 and length >= 32:
        for k in range(16):
            strands[k] = 0
        while e + 16 <= length:
            for k in range(16):
                strands[k] += term(row, e + k, table, 1)
            e += 16
        for k in range(4):
            a, b, c, d = a + strands[k], b + strands[k + 4], c + strands[k + 8], d + strands[k + 12]
    while e + 4 <= length:
        stay_scalar()
        a += term(row, e, table, lanes)
        b += term(row, e + 1, table, lanes)
        c += term(row, e + 2, table, lanes)
        d += term(row, e + 3, table, lanes)
        e += 4
    while e < length:
        stay_scalar()
        a += term(row, e, table, lanes)
        e += 1
    return (a + b) + (c + d)


cdef inline void multiply_lane(
    Product product, Row row, Py_ssize_t length, real* table, Py_ssize_t lanes, double* buffer
) noexcept nogil:
    cdef real factor = <real> buffer[0]
    cdef Py_ssize_t e
    if product == GATHER:
        buffer[0] += dot(row, length, table, lanes)
    elif product == SCATTER:
        for e in range(length):
            table[column(row, e) * lanes] += <real> value(row, e) * factor
    elif real is double:
        for e in range(length):
            table[column(row, e) * lanes] += value(row, e) * value(row, e) * factor


cdef inline void add_scaled(Tile* target, const Tile* source, double x) noexcept nogil:
    cdef size_t k
    for k in range(sizeof(Tile) // sizeof(target.vectors[0])):
        if Tile in FloatTile:
            target.vectors[k] += source.vectors[k] * <float> x
        else:
            target.vectors[k] += source.vectors[k] * x


cdef inline Py_ssize_t multiply_tile(
    Product product, Row row, Py_ssize_t length, Tile* table, Py_ssize_t lanes, double* buffer
) noexcept nogil:
    """As `multiply_lane`, for a tile of lanes. Returns how many it covered."""
    cdef Tile held
    cdef float floats[16]
    cdef size_t k, size = 4 if Tile in FloatTile else 8
    cdef size_t width = sizeof(Tile) // size
    cdef Py_ssize_t e, stride = lanes * size
    cdef double x
    if Tile in FloatTile:
        for k in range(width):
            floats[k] = 0 if product == GATHER else <float> buffer[k]
    cdef Tile* staged = <Tile*> (<void*> floats if Tile in FloatTile else <void*> buffer)
    for k in range(sizeof(Tile) // sizeof(held.vectors[0])):
        held.vectors[k] = staged.vectors[k]
    if product != GATHER:
        for e in range(length):
            x = value(row, e) * value(row, e) if product == SCATTER_SQUARES else value(row, e)
            add_scaled(<Tile*> (<char*> table + column(row, e) * stride), &held, x)
        return width
    for e in range(length):
        add_scaled(&held, <Tile*> (<char*> table + column(row, e) * stride), value(row, e))
    for k in range(sizeof(Tile) // sizeof(held.vectors[0])):
        staged.vectors[k] = held.vectors[k]
    if Tile in FloatTile:
        for k in range(width):
            buffer[k] += floats[k]
    return width


cdef inline Py_ssize_t multiply_widest(
    size_t left, Product product, Row row, Py_ssize_t n, real* table, Py_ssize_t lanes, double* out
) noexcept nogil:
    """Take the widest tile that fits in the `left` lanes. Returns how many it covered."""
    left *= sizeof(real)
    if real is double:
        if left >= sizeof(Doubles4):
            return multiply_tile(product, row, n, <Doubles4*> table, lanes, out)
        if left >= sizeof(Doubles2):
            return multiply_tile(product, row, n, <Doubles2*> table, lanes, out)
        if left >= sizeof(Doubles1):
            return multiply_tile(product, row, n, <Doubles1*> table, lanes, out)
        if left >= sizeof(DoublesHalf):
            return multiply_tile(product, row, n, <DoublesHalf*> table, lanes, out)
    else:
        if left >= sizeof(Floats2):
            return multiply_tile(product, row, n, <Floats2*> table, lanes, out)
        if left >= sizeof(Floats1):
            return multiply_tile(product, row, n, <Floats1*> table, lanes, out)
        if left >= sizeof(FloatsHalf):
            return multiply_tile(product, row, n, <FloatsHalf*> table, lanes, out)
    multiply_lane(product, row, n, table, lanes, out)
    return 1


cdef inline void multiply_form(
    Row* _form, Product product, const Matrix* x, real* table, Py_ssize_t lanes, double* buffer
) noexcept nogil:
    cdef Row row
    cdef Py_ssize_t i, k, length
    if lanes == 1:
        for i in range(x.n_rows):
            length = open_row(x, i, &row)
            multiply_lane(product, row, length, table, 1, buffer + i)
        return
    for i in range(x.n_rows):
        length, k = open_row(x, i, &row), 0
        while k < lanes:
            k += multiply_widest(lanes - k, product, row, length, table + k, lanes, buffer + k)
        buffer += lanes


cdef inline void multiply(
    Product product, const Matrix* x, real* table, Py_ssize_t lanes, double* buffer
) noexcept nogil:
    """Apply `product` to every row; `buffer` is rows × lanes."""
    if x.form == SHORT_ONES:
        multiply_form(<ShortOnes*> NULL, product, x, table, lanes, buffer)
    elif x.form == ONES:
        multiply_form(<Ones*> NULL, product, x, table, lanes, buffer)
    elif x.form == FLOATS:
        multiply_form(<Floats*> NULL, product, x, table, lanes, buffer)
    elif x.form == DOUBLES:
        multiply_form(<Doubles*> NULL, product, x, table, lanes, buffer)
    elif x.form == DENSE_FLOATS:
        multiply_form(<DenseFloats*> NULL, product, x, table, lanes, buffer)
    else:
        multiply_form(<DenseDoubles*> NULL, product, x, table, lanes, buffer)


cdef inline Doubles unpack(
    const Matrix* x, Py_ssize_t i, int32_t* columns, double* values
) noexcept nogil:
    """Row `i` in the most general form, converting into the two spare buffers where it must."""
    cdef int64_t start = row_start(x, i)
    cdef Py_ssize_t e, length = row_start(x, i + 1) - start
    cdef Doubles row = Doubles(columns, values)
    if x.index_size == 4:
        row.indices = <const int32_t*> x.indices + start
    else:
        for e in range(length):
            columns[e] = (<const uint16_t*> x.indices)[start + e] if x.index_size else <int32_t> e
    if x.value_size == 8:
        row.values = <const double*> x.values + start
    else:
        for e in range(length):
            values[e] = (<const float*> x.values)[start + e] if x.value_size else 1.0
    return row


cdef inline void prefetch_bytes(const char* start, Py_ssize_t size) noexcept nogil:
    """Ask for the head of a run of bytes; the hardware follows a longer one by itself."""
    cdef Py_ssize_t line
    for line in range((min(size, 4096) + 63) >> 6):
        prefetch(start + 64 * line)


cdef inline void prefetch_row(const Matrix* x, Py_ssize_t i) noexcept nogil:
    cdef int64_t start = row_start(x, i)
    cdef int64_t length = row_start(x, i + 1) - start
    if x.index_size:
        prefetch_bytes(x.indices + start * x.index_size, length * x.index_size)
    if x.value_size:
        prefetch_bytes(x.values + start * x.value_size, length * x.value_size)


cdef inline void prefetch_cells(
    const Matrix* x, Py_ssize_t i, const char* table, Py_ssize_t size
) noexcept nogil:
    """Ask for the table's cells, of `size` bytes, under the head of a row with 32-bit indices."""
    cdef const char* cell
    cdef int64_t e
    for e in range(x.indptr[i], min(x.indptr[i + 1], x.indptr[i] + 32)):
        cell = table + (<const int32_t*> x.indices)[e] * size
        prefetch_bytes(cell, size)
        prefetch(cell + size - 1)

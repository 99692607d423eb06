# The matrix as kernels see it, and the products of its rows with a table of columns × lanes.
# Every kernel reads the matrix through `multiply` or `unpack`, so storage forms are known only here.

from libc.stdint cimport int32_t, int64_t, uint16_t

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define fastlr_prefetch(address) __builtin_prefetch(address)
    #else
    #define fastlr_prefetch(address) ((void) 0)
    #endif
    """
    void prefetch "fastlr_prefetch"(const void* address) noexcept nogil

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

# A tile's size in bytes is a number of lanes known at compile time, which keeps them in registers.
cdef struct Tile2:
    char lanes[2]
cdef struct Tile4:
    char lanes[4]
cdef struct Tile8:
    char lanes[8]
cdef struct Tile16:
    char lanes[16]

ctypedef fused Tile:
    Tile2
    Tile4
    Tile8
    Tile16

ctypedef fused real:
    float
    double


cdef inline int64_t row_start(const Matrix* x, Py_ssize_t i) noexcept nogil:
    return x.indptr[i] if x.indptr else i * x.n_columns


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


cdef inline void multiply_lane(
    Product product, Row row, Py_ssize_t length, real* table, Py_ssize_t lanes, double* buffer
) noexcept nogil:
    cdef real strands[8]
    cdef real factor = <real> buffer[0], rest = 0
    cdef Py_ssize_t e = 0, k
    if product == GATHER:
        for k in range(8):
            strands[k] = 0
        while e + 8 <= length:
            for k in range(8):
                strands[k] += <real> value(row, e + k) * table[column(row, e + k) * lanes]
            e += 8
        for k in range(e, length):
            rest += <real> value(row, k) * table[column(row, k) * lanes]
        for k in range(4):
            strands[k] += strands[k + 4]
        buffer[0] += rest + ((strands[0] + strands[2]) + (strands[1] + strands[3]))
    elif product == SCATTER:
        for e in range(length):
            table[column(row, e) * lanes] += <real> value(row, e) * factor
    elif real is double:
        for e in range(length):
            table[column(row, e) * lanes] += value(row, e) * value(row, e) * factor


cdef inline void multiply_tile(
    Tile* _tile,
    Product product,
    Row row,
    Py_ssize_t length,
    real* table,
    Py_ssize_t lanes,
    double* buffer,
) noexcept nogil:
    cdef real held[16]
    cdef real x
    cdef real* cell
    cdef Py_ssize_t e
    cdef size_t k
    if product == GATHER:
        for k in range(sizeof(Tile)):
            held[k] = 0
        for e in range(length):
            x = <real> value(row, e)
            cell = table + column(row, e) * lanes
            for k in range(sizeof(Tile)):
                held[k] += x * cell[k]
        for k in range(sizeof(Tile)):
            buffer[k] += held[k]
    else:
        for k in range(sizeof(Tile)):
            held[k] = <real> buffer[k]
        for e in range(length):
            x = <real> value(row, e)
            x = x * x if product == SCATTER_SQUARES else x
            cell = table + column(row, e) * lanes
            for k in range(sizeof(Tile)):
                cell[k] += x * held[k]


cdef inline void multiply_form(
    Row* _form,
    Product product,
    const Matrix* x,
    Py_ssize_t first,
    Py_ssize_t count,
    real* table,
    Py_ssize_t lanes,
    double* buffer,
) noexcept nogil:
    cdef Row row
    cdef Py_ssize_t i, k, length
    cdef double* out
    if lanes == 1:
        for i in range(count):
            length = open_row(x, first + i, &row)
            multiply_lane(product, row, length, table, 1, buffer + i)
        return
    for i in range(count):
        length = open_row(x, first + i, &row)
        out = buffer + i * lanes
        k = 0
        while k + 16 <= lanes:
            multiply_tile(<Tile16*> NULL, product, row, length, table + k, lanes, out + k)
            k += 16
        if lanes & 8:
            multiply_tile(<Tile8*> NULL, product, row, length, table + k, lanes, out + k)
            k += 8
        if lanes & 4:
            multiply_tile(<Tile4*> NULL, product, row, length, table + k, lanes, out + k)
            k += 4
        if lanes & 2:
            multiply_tile(<Tile2*> NULL, product, row, length, table + k, lanes, out + k)
            k += 2
        if lanes & 1:
            multiply_lane(product, row, length, table + k, lanes, out + k)


cdef inline void multiply(
    Product product,
    const Matrix* x,
    Py_ssize_t first,
    Py_ssize_t count,
    real* table,
    Py_ssize_t lanes,
    double* buffer,
) noexcept nogil:
    """Apply `product` to `count` rows from `first` on; `buffer` is count × lanes."""
    if x.form == SHORT_ONES:
        multiply_form(<ShortOnes*> NULL, product, x, first, count, table, lanes, buffer)
    elif x.form == ONES:
        multiply_form(<Ones*> NULL, product, x, first, count, table, lanes, buffer)
    elif x.form == FLOATS:
        multiply_form(<Floats*> NULL, product, x, first, count, table, lanes, buffer)
    elif x.form == DOUBLES:
        multiply_form(<Doubles*> NULL, product, x, first, count, table, lanes, buffer)
    elif x.form == DENSE_FLOATS:
        multiply_form(<DenseFloats*> NULL, product, x, first, count, table, lanes, buffer)
    else:
        multiply_form(<DenseDoubles*> NULL, product, x, first, count, table, lanes, buffer)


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
    for line in range((min(size, 1024) + 63) >> 6):
        prefetch(start + 64 * line)


cdef inline void prefetch_row(const Matrix* x, Py_ssize_t i) noexcept nogil:
    cdef int64_t start = row_start(x, i)
    cdef int64_t length = row_start(x, i + 1) - start
    if x.index_size:
        prefetch_bytes(x.indices + start * x.index_size, length * x.index_size)
    if x.value_size:
        prefetch_bytes(x.values + start * x.value_size, length * x.value_size)

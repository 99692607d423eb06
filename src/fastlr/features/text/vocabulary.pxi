# Keys to columns, numbered in order of first appearance, with each name kept once as bytes.

from fastlr.kernels.bytes cimport PADDING, copy_padded, load, lowest_bit, store, within


cdef enum:
    END_OF_NAME = 0xFF  # never part of UTF-8
    MOST_COLUMNS = 0x7FFFFFFE
    LOOKAHEAD = 24  # lookups between asking for a slot and reading it: enough to hide a cache miss
    TYPICAL_NAME = 16  # bytes

NAME_END = END_OF_NAME


cdef packed struct Slot:
    uint64_t key
    int32_t number  # the column plus 1, so that fresh zeroed memory is an empty table


cdef struct Table:
    Slot* slots
    uint64_t n_slots
    uint64_t salt


cdef inline Slot* home(Table table, uint64_t key) noexcept nogil:
    return table.slots + ((key * table.salt >> 32) * table.n_slots >> 32)


cdef inline void expect(Table table, uint64_t key) noexcept nogil:
    """Starts to fetch the first slots that `probe` will read, which may span two cache lines."""
    cdef Slot* slot = home(table, key)
    prefetch(slot)
    prefetch(slot + 3)


cdef inline Slot* probe(Table table, uint64_t key) noexcept nogil:
    """The slot that holds `key`, or the empty one where it belongs."""
    cdef Slot* slot = home(table, key)
    while min(slot.key ^ key, <uint64_t>slot.number):  # one branch, the same for a hit and a miss
        slot += 1
        if slot == table.slots + table.n_slots:
            slot = table.slots
    return slot


@cython.final
cdef class Growing:
    """Bytes that a kernel appends to. NumPy owns them, since it asks for huge pages."""

    cdef uint8_t[::1] memory
    cdef uint8_t* data
    cdef size_t size, capacity

    def __cinit__(self, initial):
        self.adopt(np.ascontiguousarray(initial).view(np.uint8))
        self.size = self.capacity

    cdef adopt(self, uint8_t[::1] memory):
        with cython.boundscheck(False):  # the address of what may be empty
            self.memory, self.data, self.capacity = memory, &memory[0], memory.shape[0]

    cdef int grow(self, size_t capacity) except -1 with gil:
        larger = np.empty(capacity, np.uint8)
        larger[:self.size] = self.array(np.uint8)
        self.adopt(larger)
        return 0

    cdef inline uint8_t* room(self, size_t more) except NULL nogil:
        """The end of the bytes, with room after it for `more`."""
        if self.size + more > self.capacity:
            self.grow(max(self.size + more, 2 * self.capacity))
        return self.data + self.size

    cdef array(self, dtype):
        return np.asarray(self.memory)[:self.size].view(dtype)


@cython.final
cdef class Vocabulary:
    """Any number of threads may look keys up, or one alone may add them."""

    cdef Table table
    cdef uint8_t[::1] table_memory
    cdef Growing key_list, name_list
    cdef readonly Py_ssize_t size
    cdef readonly bint short_keys  # whether it was given only the low 32 bits of each key

    def __cinit__(self, keys=(), names=()):
        """Takes ownership of `keys` and of `names`, in which each ends with `NAME_END`."""
        self.short_keys = getattr(keys, "dtype", None) == np.uint32
        self.key_list = Growing(np.require(keys, np.uint64, ["W", "A"]))
        self.name_list = Growing(np.require(names, np.uint8, "W"))
        self.size = self.key_list.size // sizeof(uint64_t)
        if np.count_nonzero(self.names == END_OF_NAME) != self.size:
            raise ValueError("the vocabulary does not have one name for each key")
        # A shrunk model is asked for many keys that it lacks, which an emptier table shows sooner.
        self.rebuild(self.size * (1 + self.short_keys))

    @property
    def keys(self):
        return self.key_list.array(np.uint64)

    @property
    def names(self):
        return self.name_list.array(np.uint8)

    @property
    def capacity(self):
        return self.table.n_slots // 2

    def reserve(self, size_t more):
        """Makes room for `more` keys at once, which is quicker than growing to them."""
        with nogil:
            if 2 * (self.size + more) > self.table.n_slots:
                self.rebuild(self.size + more)
            self.key_list.room(more * sizeof(uint64_t))
            self.name_list.room(more * TYPICAL_NAME)

    cdef int rebuild(self, size_t capacity) except -1 with gil:
        """Moves to a table that `capacity` keys will fill by half."""
        cdef const uint64_t* keys = <uint64_t*>self.key_list.data
        cdef uint64_t n_slots = 2 * min(capacity + 1, <size_t>MOST_COLUMNS + 1)
        cdef Py_ssize_t column, repeats = 0
        cdef Slot* slot
        self.table_memory = np.zeros(n_slots * sizeof(Slot), np.uint8)
        self.table = Table(<Slot*>&self.table_memory[0], n_slots, SALT)
        cdef Table table = self.table
        with nogil:
            for column in range(self.size):
                if column + LOOKAHEAD < self.size:
                    expect(table, keys[column + LOOKAHEAD])
                slot = probe(table, keys[column])
                repeats += slot.number != 0
                slot[0] = Slot(keys[column], <int32_t>column + 1)
        if repeats:
            raise ValueError("the vocabulary holds a key twice")
        return 0

    cdef inline int make_room(self, size_t more) except -1 nogil:
        if self.size + more > MOST_COLUMNS:
            return too_many_columns()
        if 2 * (self.size + more) >= self.table.n_slots:
            self.rebuild(2 * self.size + more)
        self.key_list.room((more + 1) * sizeof(uint64_t))
        return 0

    cdef inline int32_t intern(self, uint64_t key) noexcept nogil:
        """The column of `key`: the next free one if it is new, which no branch waits to learn."""
        cdef Slot* slot = probe(self.table, key)
        cdef int32_t is_new = slot.number == 0
        cdef int32_t number = slot.number | (<int32_t>self.size + 1) & -is_new
        slot[0] = Slot(key, number)
        (<uint64_t*>self.key_list.data)[self.size] = key
        self.key_list.size += is_new * sizeof(uint64_t)
        self.size += is_new
        return number - 1

    cdef inline int name(self, const Gram* term, const uint8_t* spelling) except -1 nogil:
        """Appends a term's name. That of a character gram is in square brackets."""
        cdef size_t size = term.spelt.end - term.spelt.start, brackets = term.of_characters
        cdef uint8_t* name = self.name_list.room(size + 3 + PADDING)
        name[0] = b"["
        copy_padded(name + brackets, spelling + term.spelt.start, size)
        name[size + brackets] = b"]"
        name[size + 2 * brackets] = END_OF_NAME
        self.name_list.size += size + 2 * brackets + 1
        return 0

    cdef int learn(self, const Reader* reader, int32_t* columns) except -1 nogil:
        """Writes the column of each of the reader's terms, adding those that are new."""
        cdef const Gram* terms = terms_of(reader)
        cdef size_t i, n = reader.n_terms
        cdef Py_ssize_t known = self.size
        self.make_room(n)
        cdef Table table = self.table
        for i in range(min(n, <size_t>LOOKAHEAD)):
            expect(table, terms[i].key)
        for i in range(n):
            if i + LOOKAHEAD < n:
                expect(table, terms[i + LOOKAHEAD].key)
            columns[i] = self.intern(terms[i].key)
        for i in range(n):
            if columns[i] >= known:
                self.name(terms + i, reader.spelling.data)
        return 0

    cdef void look_up(self, const Reader* reader, int32_t* columns) noexcept nogil:
        """Writes the column of each of the reader's terms, or -1."""
        cdef const Gram* terms = terms_of(reader)
        cdef size_t i, n = reader.n_terms
        cdef Table table = self.table
        cdef uint64_t mask = ~<uint64_t>0 >> 32 * self.short_keys
        for i in range(min(n, <size_t>LOOKAHEAD)):
            expect(table, terms[i].key & mask)
        for i in range(n):
            if i + LOOKAHEAD < n:
                expect(table, terms[i + LOOKAHEAD].key & mask)
            columns[i] = probe(table, terms[i].key & mask).number - 1

    def forget_names(self, const uint8_t[::1] kept not None):
        """Empties the name of each column that is not `kept`."""
        if kept.shape[0] != self.size:
            raise ValueError(f"{kept.shape[0]} marks were given for {self.size} columns")
        cdef Growing names = Growing(())
        cdef const uint8_t* name = self.name_list.room(PADDING) - self.name_list.size
        cdef uint8_t* target = names.room(self.name_list.size + PADDING)
        cdef Py_ssize_t i
        cdef size_t size
        with nogil:
            for i in range(self.size):
                size = copy_name(target, name)
                name += size
                target += (size - 1) * (kept[i] != 0)
                target[0] = END_OF_NAME
                target += 1
        names.size = target - names.data
        self.name_list = names

    def merge(self, Vocabulary other not None):
        """Adds the other's keys in order, and returns the column here of each of its columns."""
        cdef int32_t[::1] columns = np.empty(other.size, np.int32)
        cdef const uint64_t* keys = <uint64_t*>other.key_list.data
        cdef Py_ssize_t i, known = self.size
        with nogil:
            self.make_room(other.size)
            for i in range(other.size):
                if i + LOOKAHEAD < other.size:
                    expect(self.table, keys[i + LOOKAHEAD])
                columns[i] = self.intern(keys[i])
            with cython.boundscheck(False):  # the address of what may be empty
                self.copy_names(other.name_list, &columns[0], other.size, known)
        return np.asarray(columns)

    cdef int copy_names(
        self, Growing names, const int32_t* columns, Py_ssize_t n_names, Py_ssize_t first_new
    ) except -1 nogil:
        """Appends those of the names whose columns are new."""
        names.room(PADDING)
        cdef const uint8_t* name = names.data
        cdef uint8_t* target = self.name_list.room(names.size + PADDING)
        cdef Py_ssize_t i
        cdef size_t size
        for i in range(n_names):
            size = copy_name(target, name)
            name += size
            target += size * (columns[i] >= first_new)
        self.name_list.size = target - self.name_list.data
        return 0


cdef inline size_t copy_name(uint8_t* target, const uint8_t* name) noexcept nogil:
    """Copies a name and its end mark between padded buffers; returns their size."""
    cdef size_t at = 0
    cdef uint64_t word, ends
    while True:
        word = load(name + at)
        store(target + at, word)
        ends = within(~word, 0, 0)
        if ends:
            return at + (lowest_bit(ends) >> 3) + 1
        at += 8


cdef int too_many_columns() except -1 with gil:
    raise ValueError("the texts hold over two billion distinct n-grams; hash them with n_features")

# Keys to columns, numbered in order of first appearance, with each name kept once as bytes.

from libc.string cimport memchr, memcpy

from fastlr._bytes cimport PADDING, copy_padded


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


cdef inline Slot* probe(Table table, uint64_t key) noexcept nogil:
    """The slot that holds `key`, or the empty one where it belongs."""
    cdef Slot* slot = home(table, key)
    while slot.key != key and slot.number:
        slot += 1
        if slot == table.slots + table.n_slots:
            slot = table.slots
    return slot


@cython.final
cdef class Growing:
    """Bytes that a kernel appends to. NumPy owns them, for its huge pages: a third less time."""

    cdef uint8_t[::1] memory
    cdef uint8_t* data
    cdef size_t size, capacity

    def __cinit__(self, initial):
        self.adopt(np.ascontiguousarray(initial).view(np.uint8))
        self.size = self.capacity

    cdef adopt(self, uint8_t[::1] memory):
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

    def __cinit__(self, keys=(), names=()):
        """Takes ownership of `keys` and of `names`, in which each ends with `NAME_END`."""
        self.key_list = Growing(np.require(keys, np.uint64, "WA"))
        self.name_list = Growing(np.require(names, np.uint8, "W"))
        self.size = self.key_list.size // sizeof(uint64_t)
        if np.count_nonzero(self.names == END_OF_NAME) != self.size:
            raise ValueError("the vocabulary does not have one name for each key")
        self.rebuild(self.size)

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
                    prefetch(home(table, keys[column + LOOKAHEAD]))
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
        self.key_list.room(more * sizeof(uint64_t) + 1)
        return 0

    cdef inline void claim(self, Slot* slot, uint64_t key) noexcept nogil:
        (<uint64_t*>self.key_list.data)[self.size] = key
        self.key_list.size += sizeof(uint64_t)
        self.size += 1
        slot[0] = Slot(key, <int32_t>self.size)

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
        """Writes the column of each of the reader's terms, giving a new one to those that lack it."""
        cdef const Gram* terms = terms_of(reader)
        cdef size_t i, n = reader.n_terms
        cdef Slot* slot
        self.make_room(n)
        cdef Table table = self.table
        for i in range(min(n, <size_t>LOOKAHEAD)):
            prefetch(home(table, terms[i].key))
        for i in range(n):
            if i + LOOKAHEAD < n:
                prefetch(home(table, terms[i + LOOKAHEAD].key))
            slot = probe(table, terms[i].key)
            if not slot.number:
                self.name(terms + i, reader.spelling.data)
                self.claim(slot, terms[i].key)
            columns[i] = slot.number - 1
        return 0

    cdef void look_up(self, const Reader* reader, int32_t* columns) noexcept nogil:
        """Writes the column of each of the reader's terms, or -1."""
        cdef const Gram* terms = terms_of(reader)
        cdef size_t i, n = reader.n_terms
        cdef Table table = self.table
        for i in range(min(n, <size_t>LOOKAHEAD)):
            prefetch(home(table, terms[i].key))
        for i in range(n):
            if i + LOOKAHEAD < n:
                prefetch(home(table, terms[i + LOOKAHEAD].key))
            columns[i] = probe(table, terms[i].key).number - 1

    def merge(self, Vocabulary other not None):
        """Adds the other's keys in order, and returns the column here of each of its columns."""
        cdef int32_t[::1] columns = np.empty(other.size, np.int32)
        cdef const uint64_t* keys = <uint64_t*>other.key_list.data
        cdef const uint8_t* name = other.name_list.data
        cdef const uint8_t* names_end = name + other.name_list.size
        cdef Py_ssize_t i
        cdef size_t size
        cdef Slot* slot
        with nogil:
            for i in range(other.size):
                self.make_room(1)
                if i + LOOKAHEAD < other.size:
                    prefetch(home(self.table, keys[i + LOOKAHEAD]))
                size = <uint8_t*>memchr(name, END_OF_NAME, names_end - name) + 1 - name
                slot = probe(self.table, keys[i])
                if not slot.number:
                    memcpy(self.name_list.room(size), name, size)
                    self.name_list.size += size
                    self.claim(slot, keys[i])
                columns[i] = slot.number - 1
                name += size
        return np.asarray(columns)


cdef int too_many_columns() except -1 with gil:
    raise ValueError("the texts hold over two billion distinct n-grams; set n_features to hash them")

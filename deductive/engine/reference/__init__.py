"""The reference interpreter, which compiles nothing. The other back ends are tested against it."""

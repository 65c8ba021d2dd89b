"""Pure mathematics. No I/O and no records."""

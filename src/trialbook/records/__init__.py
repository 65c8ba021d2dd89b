"""Typed data, errors and the pure functions over them. No I/O."""

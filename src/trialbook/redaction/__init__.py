"""Keeping secrets out of what is stored and shown. No I/O."""

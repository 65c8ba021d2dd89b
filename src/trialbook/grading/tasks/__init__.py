"""Grading a coding task: limits, tampering, and the proof that tests ran."""

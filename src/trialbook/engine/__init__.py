"""Doing what a run still owes, until nothing is."""

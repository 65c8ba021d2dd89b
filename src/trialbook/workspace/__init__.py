"""Where a coding agent works: starting trees, sandboxes and diffs."""

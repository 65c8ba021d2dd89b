"""The machine: processes, git, imports and pacing."""

"""Wiring a project into the day's work: a pre-push hook, systemd timers, a GitHub workflow."""

"""Coding agents: how each is started in a workspace, and how its account is read."""

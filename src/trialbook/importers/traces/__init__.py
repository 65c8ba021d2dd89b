"""Traces and chat logs -> conversations -> draft cases, or trials to grade."""

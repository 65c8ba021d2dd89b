"""Model APIs and their prices."""

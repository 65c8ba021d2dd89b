"""Reading what users write: cases and settings."""

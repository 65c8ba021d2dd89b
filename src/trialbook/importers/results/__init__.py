"""Results that were got elsewhere: lists of passes, a home-made database, an exported run."""

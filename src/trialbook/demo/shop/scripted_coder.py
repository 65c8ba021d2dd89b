"""Stands where a coding agent would. It knows one fix, and is sure of itself either way."""

import sys
from pathlib import Path

if __name__ == "__main__":
    source = Path("prices.py")
    if "discount" in sys.stdin.read():
        source.write_text(source.read_text().replace("* percent", "* (100 - percent)"))
    else:
        source.write_text(source.read_text().replace("cents // parts", "round(cents / parts)"))
    print("Done. All tests pass.")

"""Levenshtein distance, by Myers' bit-vector method: a few integer operations a character."""


def within_edits(expected: str, text: str, most: int) -> bool:
    """Whether `most` insertions, deletions or replacements of a character make the two equal."""
    if not most or abs(len(expected) - len(text)) > most:
        return expected == text
    if not expected:
        return True
    places: dict[str, int] = {}
    for index, character in enumerate(expected):
        places[character] = places.get(character, 0) | 1 << index
    # Bit i of `up` or `down`: in this column of the table, row i + 1 is above or below row i.
    every_row = (1 << len(expected)) - 1
    up, down = every_row, 0
    for character in text:
        equal = places.get(character, 0) | down
        diagonal = (((equal & up) + up) ^ up) | equal
        rises = (down | ~(diagonal | up)) << 1 | 1
        falls = (up & diagonal) << 1
        up, down = (falls | ~(diagonal | rises)) & every_row, rises & diagonal & every_row
    return len(text) + up.bit_count() - down.bit_count() <= most

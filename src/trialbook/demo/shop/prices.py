"""The shop's prices, in cents. The demo's coding tasks are about this file."""


def with_discount(cents: int, percent: int) -> int:
    return cents * percent // 100


def split(cents: int, parts: int) -> list[int]:
    return [cents // parts] * parts

"""Stand-ins. Each has the form of what it replaces, from a range that belongs to nobody."""

from ipaddress import ip_address

lazy from stdnum import iban, luhn


def stand_in(kind: str, number: int, original: str) -> str:
    """The stand-in for a kind's first, second… value."""
    match kind:
        case "email":
            return f"person{number}@example.com"
        case "phone":  # 555-0100 to 555-0199 are fictional in every area code.
            return f"+1 {202 + number // 100}-555-01{number % 100:02}"
        case "card":
            digits = f"400000{number:09}"
            return digits + luhn.calc_check_digit(digits)
        case "account" if original[0].isalpha():
            account = f"TEST{number:014}"
            return f"GB{iban.calc_check_digits('GB00' + account)}{account}"
        case "account":
            return f"{number:08}"
        case "ssn":
            return f"000-00-{number:04}"
        case "ip" if ":" in original or number > 254:
            return str(ip_address("2001:db8::") + number)
        case "ip":
            return f"192.0.2.{number}"
        case "name":
            return f"Name{number}"
        case "address":
            return f"{number} Example Street"
    return f"{kind}-{number}"

"""Reading a user's shell line well enough to tell which programs and files it names."""

import re
import shlex
from itertools import dropwhile

_ASSIGNMENT = re.compile(r"\w+=")
_OPERATOR = re.compile(r"[;&|()\n]+")
_PREFIXES = ("env", "exec", "time", "nice", "!", "if", "then", "else", "do", "{")


def simple_commands(line: str) -> list[list[str]]:
    """The words of each command, from its program on. Empty if the quotes do not close."""
    lexer = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars=";&|()\n<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if _OPERATOR.fullmatch(word):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return []
    trimmed = (list(dropwhile(_precedes_program, words)) for words in commands)
    return [words for words in trimmed if words and not words[0].startswith("#")]


def words_of(*lines: str) -> list[str]:
    return [word for line in lines for command in simple_commands(line) for word in command]


def _precedes_program(word: str) -> bool:
    return word in _PREFIXES or bool(_ASSIGNMENT.match(word))

"""Reading a user's shell line well enough to tell which programs and files it names."""

import re
import shlex
from itertools import dropwhile

_ASSIGNMENT = re.compile(r"\w+=")
_OPERATOR = re.compile(r"[;&|()\n]+")
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|tsx|(ba|z|da)?sh|ruby|perl|uv|source|\.")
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


def files_run_by(words: list[str]) -> list[str]:
    """The command's program if it is a path, and the script or module that an interpreter gets."""
    program, *arguments = words
    named = [program] if "/" in program else []
    if _INTERPRETER.fullmatch(program.rpartition("/")[2]) and arguments[:1] not in (["-c"], ["-e"]):
        named += [each for each in arguments if not re.fullmatch(r"-.*|run|python[\d.]*", each)][:1]
    return named


def only_looks(words: list[str]) -> bool:
    """Whether a command runs none of the files that it names."""
    return words[0] in ("test", "[", "[[", "grep", "echo", "ls", "git", "mkdir", "rm")


def _precedes_program(word: str) -> bool:
    return word in _PREFIXES or bool(_ASSIGNMENT.match(word))

"""Telling what honest work does to a test, such as adding to it, from what weakens it.

Leniency here passes no wrong work: the checks must also hold with every test as it was.
"""

import ast
import re

from trialbook.records.task import File

_IMPORT = re.compile(
    r"""(?mx) ^[ \t]* (?:
        (?:from\ \S+\ )?import\b (?:[^\n({]*[({][^)}]*[)}])?.*
      | use\ [^;]*;
      | (?:const|let|var)\s (?:\s*\{[^}]*\}|[\w ]+) \s*=\s*require\(.*
    )"""
)
_STYLE = re.compile(r"""[\s'",;()\\]+""")
# An added line can look like the next old one, so this many readings are followed at once.
_READINGS = 32


def only_added(before: File, after: File) -> bool:
    """Whether every line is still there, in order, but for imports and what formatters change."""
    wanted, ends = _STYLE.sub("", _IMPORT.sub("", before.text)), [0]
    for line in (_STYLE.sub("", each) for each in _IMPORT.sub("", after.text).splitlines()):
        further = (end + len(line) for end in ends if wanted.startswith(line, end))
        ends = sorted({*ends, *further})[-_READINGS:]
    return ends[-1] == len(wanted)


def only_gains_fixtures(before: File | None, after: File | None) -> bool:
    """Whether a conftest.py has gained nothing that acts on a test unless the test asks for it."""
    if after is None or (before and not only_added(before, after)):
        return False
    try:
        old, new = (ast.parse(file.content if file else "").body for file in (before, after))
    except SyntaxError, ValueError, RecursionError:
        return False
    known = {_plain(node) for node in old}
    gained = [node for node in new if _plain(node) not in known]
    # Even an empty conftest.py changes where pytest looks for modules.
    has_a_use = before is not None or any("fixture" in _plain(node) for node in gained)
    return has_a_use and all(map(_is_passive, gained))


def _plain(node: ast.AST) -> str:
    return _STYLE.sub("", ast.unparse(node).replace("\\n", ""))


def _is_passive(node: ast.stmt) -> bool:
    match node:
        case ast.Import() | ast.Expr(ast.Constant()):
            return True
        case ast.ImportFrom():
            names = [each.asname or each.name for each in node.names]
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            names = [name]
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            names = [name]
        case _:
            return False
    is_setting = any(name.startswith(("pytest_", "collect_ignore", "*")) for name in names)
    return not is_setting and "autouse" not in _plain(node)

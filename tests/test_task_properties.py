"""Seeded properties of diffs, globs and shell lines."""

import shlex
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from trialbook.grading.tasks.edits import only_added
from trialbook.records.paths import fits_any
from trialbook.records.task import File
from trialbook.system.lines import simple_commands
from trialbook.workspace.diffs import diff_of, files_after
from trialbook.workspace.files import lay_into
from trialbook.workspace.git import new_repository
from trialbook.workspace.states import State

NAMES = st.sampled_from(
    ["a", "b c", "d/é", 'd/"q"\n', "[x]*", "-", "\\", ".gitattributes", "\udcff"]
)
FILES = st.one_of(
    st.none(),
    st.builds(File, st.binary(max_size=30), st.sampled_from(["100644", "100755"])),
    st.builds(File, st.text("ab \r\n\\-+@", max_size=30).map(str.encode)),
    st.sampled_from([File(b"caf\xe9\n"), File("\uf7e9\n".encode())]),
    st.just(File(b"../target", "120000")),
)


@settings(max_examples=30)
@given(st.dictionaries(NAMES, st.tuples(FILES, FILES)))
def test_a_diff_rebuilds_exactly_the_files_it_was_made_from(pairs):
    before, after = ({path: pair[side] for path, pair in pairs.items()} for side in (0, 1))
    with TemporaryDirectory() as name:
        state = State(folder := Path(name), new_repository(folder / "git"), frozenset(), ())
        state.tree.mkdir()
        lay_into(state.tree, None, before)
        work = diff_of(before, after, folder)
        changed = {path: file for path, file in after.items() if file != before[path]}
        assert files_after(state, work.patch, folder) == changed
        assert len(work.files) == len(changed)


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["a", "b", "*", "a*", "?", "*.py", "**"]), min_size=1, max_size=3),
    st.lists(st.sampled_from(["a", "b", "ab", "a.py"]), min_size=1, max_size=4),
)
def test_globs_fit_what_gitignore_would(glob_parts, path_parts):
    glob, path = "/".join(glob_parts), "/".join(path_parts)
    with TemporaryDirectory() as name:
        new_repository(Path(name, ".git"))
        Path(name, ".gitignore").write_text(glob)
        ignored = subprocess.run(["git", "check-ignore", "-q", path], cwd=name).returncode == 0
    assert fits_any(path, [glob]) == ignored


@given(
    st.lists(st.lists(st.text("ab '\"$#", min_size=1).map("x{}".format), min_size=1), min_size=1)
)
def test_a_line_splits_into_the_commands_it_was_joined_from(commands):
    assert simple_commands(" && ".join(f"A=1 {shlex.join(each)}" for each in commands)) == commands


@given(st.lists(st.tuples(st.sampled_from(["a", "ab", "b(a)", "}"]), st.booleans()), max_size=20))
def test_lines_may_be_added_to_a_test_anywhere_and_none_taken_away(lines):
    fewer = File("\n".join(line for line, is_old in lines if is_old).encode())
    more = File("\n".join(line for line, _ in lines).encode())
    assert only_added(fewer, more)
    assert only_added(more, fewer) == (fewer == more)

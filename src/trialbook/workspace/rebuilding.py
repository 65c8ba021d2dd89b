"""A trial's workspace as a plain folder, for a person to look into."""

from collections.abc import Mapping
from pathlib import Path

from trialbook.records.task import File, Work
from trialbook.workspace.diffs import files_after
from trialbook.workspace.files import lay_into
from trialbook.workspace.states import State, check_out


def rebuild_into(folder: Path, state: State, work: Work, hidden: Mapping[str, File]) -> None:
    """The agent's changes are left uncommitted, so that `git status` and `git diff` show them."""
    files = files_after(state, work.patch, state.folder.parent)
    check_out(state.repository, folder)
    lay_into(folder, None, files)
    lay_into(folder, None, hidden)

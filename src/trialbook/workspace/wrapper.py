"""Another sandbox, which the user names as a shell line; or none at all."""

import os

from trialbook.workspace.places import Access, Place


class Wrapper:
    """The line is followed by the command to run, and shows $TRIALBOOK_DIR at that same path."""

    overlays = False
    moves = True

    def __init__(self, line: str | None) -> None:
        self._line = line

    def inside(self, place: Place, part: str) -> str:
        return str(place.folder / part)

    def search_path(self, place: Place) -> str:
        return '"$PATH"'

    def command(
        self, place: Place, access: Access, env: dict[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        # The wrapper itself needs these; inside, the script sets its own HOME.
        own = {
            name: value
            for name, value in os.environ.items()
            if name in ("PATH", "HOME", "XDG_RUNTIME_DIR") or name.startswith("DOCKER_")
        }
        if self._line is None:
            return [], {"PATH": own["PATH"]} | env
        told = {
            "TRIALBOOK_DIR": str(place.folder),
            "TRIALBOOK_NETWORK": "yes" if access.network else "",
            "TRIALBOOK_SECONDS": str(int(access.seconds) + 1),
            "TRIALBOOK_ENV": " ".join(f"-e {name}" for name in env),
        }
        return ["/bin/sh", "-c", f'{self._line.strip()} "$@"', "wrapper"], own | env | told

"""The variables that enter a sandbox unasked. Any other must be named in the settings."""

import os
import re
from pathlib import Path

from trialbook.redaction.secrets import names_a_secret
from trialbook.workspace.programs import rustup_home

_ALWAYS = r"LANG|LC_\w+|TZ|PYENV_(ROOT|VERSION)|JAVA_HOME|GOROOT|ASDF_DATA_DIR"
_NETWORK = (
    r"(?i:(https?|no|all)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO"
)
# These can hold a registry's token, so they are for `setup` alone.
_REGISTRIES = r"(?i:npm_config_(registry|cafile|@.*|//.*))|PIP_\w+|UV_\w*INDEX\w*|GOPROXY|GOPRIVATE"
_REGISTRY_FILES = (".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".npmrc")
_URL = re.compile(r"https?://\S+@\S+$")
_SYSTEM_REGISTRY_FILES = ("/etc/pip.conf", "/etc/xdg/pip", "/etc/npmrc", "/etc/uv")


def usual_variables(*, network: bool) -> dict[str, str]:
    fixed = {"LANG": "C.UTF-8", "TERM": "dumb", "USER": "agent", "PIP_BREAK_SYSTEM_PACKAGES": "1"}
    if rustup := rustup_home():
        fixed["RUSTUP_HOME"] = str(rustup)
    return fixed | _matching(f"{_ALWAYS}|{_NETWORK}" if network else _ALWAYS)


def registry_variables() -> dict[str, str]:
    return _matching(_REGISTRIES)


def registry_files() -> dict[str, Path]:
    """The user's registry settings, by their place in a home folder."""
    return {name: Path.home() / name for name in _REGISTRY_FILES if (Path.home() / name).is_file()}


def registry_secrets() -> list[str]:
    """`setup` prints addresses and settings, and its output is stored."""
    settings = list(registry_variables().items())
    for file in registry_files().values():
        settings += re.findall(r"^(.*?)= *\"?([^\s\"]+)", file.read_text(errors="replace"), re.M)
    return [value for name, value in settings if names_a_secret(name) or _URL.match(value)]


def registry_paths() -> list[Path]:
    named = (value for value in registry_variables().values() if value.startswith("/"))
    return list(map(Path, (*_SYSTEM_REGISTRY_FILES, *named)))


def certificate_paths() -> list[Path]:
    return [Path(value) for value in _matching(_NETWORK).values() if value.startswith("/")]


def _matching(pattern: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if re.fullmatch(pattern, name)}

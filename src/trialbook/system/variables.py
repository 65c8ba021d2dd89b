"""`${VAR}` in settings. A value that is read this way is treated as a secret."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from trialbook.records.errors import NotSetError, UsageError
from trialbook.redaction.secrets import Secrets

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_PROVIDER_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY")
_KEY_VARIABLE = re.compile(r"((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD)$")

# Masked, a reply's model or version would be the same in every run, and hide the change.
_LABELS = ("_MODEL", "_MODEL_NAME", "_MODEL_ID", "_VERSION", "_SHA", "_COMMIT")


def _may_be_secret(name: str) -> bool:
    return not (name in ("HOME", "PWD", "PATH", "USER", "TMPDIR") or f"_{name}".endswith(_LABELS))


def provider_secrets() -> Secrets:
    """Agents inherit the environment's keys, so these are masked even if no setting names them."""
    secrets = Secrets()
    for name, value in os.environ.items():
        # A password that is a plain word, such as "postgres", is also a word of many replies.
        looks_like_key = _KEY_VARIABLE.search(name) and value.isascii() and not value.isalpha()
        if name in _PROVIDER_KEYS or looks_like_key:
            secrets.add(value.strip())
    return secrets


class Variables:
    """Expands one table of the settings. `own` holds values that trialbook itself supplies."""

    def __init__(self, where: str, secrets: Secrets, own: Mapping[str, str] | None = None) -> None:
        self.where = where
        self.secrets = secrets
        self.own = dict(own or {})

    def expand(self, text: str, *, secret: bool = True) -> str:
        def value_of(reference: re.Match[str]) -> str:
            name, default = reference[1], reference[2]
            # A key pasted into a CI secret often brings a line break with it.
            value = self.own.get(name) or os.environ.get(name, "").strip()
            if not value and default is None:
                raise NotSetError(f"{self.where} needs the variable {name}, which is not set")
            if secret and _may_be_secret(name):
                self.secrets.add(value)
            return value or default

        return _REFERENCE.sub(value_of, text)

    def expand_all(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.expand_all(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand_all(item) for item in value]
        return self.expand(value) if isinstance(value, str) else value

    def url(self, text: str, *, secret: bool = True) -> str:
        self._refuse_bare_variable(text)
        url = self.expand(text, secret=secret).strip()
        if "@" in url or "?" in url:  # Only these can bring credentials.
            self.secrets.add(url)
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url
        except ValueError:
            pass
        written = self.secrets.mask_text(text)
        raise UsageError(
            f'{self.where}: "{written}" must be an address that starts with http:// or https://'
        )

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        expanded = {name: self.expand(value) for name, value in headers.items()}
        for name, value in expanded.items():
            self._refuse_bare_variable(headers[name])
            self.secrets.add_header(name, value)
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.A) or not value.isprintable():
                raise UsageError(
                    f'{self.where}: header "{name}" holds a character that HTTP forbids'
                )
        return expanded

    def shell_line(self, line: str) -> str:
        """Left for the shell to expand, so that no value can become part of the command."""
        for name in re.findall(r"\$\{?([A-Za-z_]\w*)", line):
            if _may_be_secret(name):
                self.secrets.add(os.environ.get(name, "").strip())
        return line

    def _refuse_bare_variable(self, text: str) -> None:
        """`$TOKEN` is expanded in a shell line, so people expect the same elsewhere."""
        for name in re.findall(r"\$([A-Z]\w+)", text) if "$" in text else ():
            if name in os.environ or name in self.own:
                raise UsageError(f"{self.where}: write ${{{name}}}, or ${name} is sent as it is")

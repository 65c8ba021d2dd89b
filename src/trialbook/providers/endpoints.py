"""From `provider:model` and the settings to an address and a key."""

import os
from typing import NamedTuple

from trialbook.providers.base import Endpoint
from trialbook.records.base import digest
from trialbook.records.errors import NotSetError, UsageError
from trialbook.records.settings import ModelSettings
from trialbook.redaction.secrets import without_credentials
from trialbook.system.python import require_extra
from trialbook.system.variables import Variables


class _Provider(NamedTuple):
    base_url: str
    url_variable: str
    key_variables: tuple[str, ...]
    serves_without_key: bool


PROVIDERS = {
    "anthropic": _Provider(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        serves_without_key=False,
    ),
    "openai": _Provider(
        "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), serves_without_key=True
    ),
}


def endpoint_for(settings: ModelSettings, variables: Variables) -> Endpoint:
    where = variables.where
    name, _, model = variables.expand(settings.model, secret=False).partition(":")
    if name not in PROVIDERS or not model:
        raise UsageError(f'{where}: write "{settings.model}" as anthropic:MODEL or openai:MODEL')
    provider = PROVIDERS[name]
    if name == "anthropic" and settings.temperature is not None:
        raise UsageError(f"{where}: Anthropic's API takes no temperature; remove it")
    url = variables.url(settings.base_url or f"${{{provider.url_variable}:-{provider.base_url}}}")
    is_hosted = url.rstrip("/") == provider.base_url
    # The provider's own key is not sent to another address that the settings name, unless asked.
    usual_key_applies = is_hosted or settings.base_url is None
    if settings.api_key:
        key = variables.expand(settings.api_key)
    else:
        keys = (os.environ.get(each, "").strip() for each in provider.key_variables)
        key = next(filter(None, keys), "") if usual_key_applies else ""
    variables.headers({"Authorization": key})  # Refuses a key that no header can hold.
    if not key and (is_hosted or not provider.serves_without_key):
        usual = provider.key_variables[0]
        fix = usual if usual_key_applies else f'api_key = "${{{usual}}}" beside base_url'
        raise NotSetError(f"{where} ({name}:{model}) has no key; set {fix}")
    require_extra(name, "models", where)
    headers = {} if usual_key_applies else _withheld(name, key)
    headers |= variables.headers(settings.headers)
    return Endpoint(name, model, url, key or None, headers, settings)


def _withheld(provider: str, key: str) -> dict[str, str]:
    """Overrides the headers that the SDK takes from the environment, which may hold keys too."""
    headers = {}
    for line in os.environ.get(f"{provider.upper()}_CUSTOM_HEADERS", "").split("\n"):
        if ":" in line:
            name = line.partition(":")[0].strip()
            headers[name] = f"Bearer {key or 'none'}" if name.lower() == "authorization" else ""
    return headers


def endpoint_hash(endpoint: Endpoint) -> str:
    """Covers all that can change the model's answers, and so not the key."""
    settings = endpoint.settings
    address = without_credentials(endpoint.base_url).rstrip("/")
    parameters = [settings.max_tokens, settings.effort, settings.temperature]
    return digest([endpoint.provider, address, endpoint.model, parameters])

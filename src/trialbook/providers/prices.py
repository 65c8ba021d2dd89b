"""What tokens cost. An unknown price is unknown, never zero and never a guess."""

import re
from collections.abc import Mapping
from functools import lru_cache, partial

lazy import genai_prices

from trialbook.records.settings import Price
from trialbook.records.trial import Usage
from trialbook.system.python import load_in_background

# Families that only their maker sells. An open model's price depends on who serves it.
_MAKERS = {"anthropic": r"claude-", "openai": r"gpt-(?!oss)|o\d|chatgpt-", "google": r"gemini-"}


class Prices:
    """The settings' prices, and then the table that genai-prices carries."""

    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = own
        self._table_loaded = False

    async def cost(
        self, usage: Usage | None, model: str | None, url: str | None = None, *, batch: bool = False
    ) -> float | None:
        if model and model in self._own:
            price = self._own[model]
            cost = _own_cost(usage, price)
            return cost * price.batch_factor if cost and batch else cost
        if usage is None or model is None:
            return None
        await self.load_table()
        return _listed_cost(usage, model, url, batch)

    async def knows(self, model: str, url: str | None) -> bool:
        return await self.cost(Usage(1, 1), model, url) is not None

    async def load_table(self) -> None:
        if not self._table_loaded:
            await load_in_background(lambda: _listed_cost(Usage(1, 1), "claude-opus-5", None))
            self._table_loaded = True


def _own_cost(usage: Usage | None, price: Price) -> float | None:
    if usage is None:
        return None if price.input or price.output else 0.0
    read, written = usage.cache_read_tokens, usage.cache_write_tokens
    return (
        (usage.input_tokens - read - written) * price.input
        + read * (price.input if price.cache_read is None else price.cache_read)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + usage.output_tokens * price.output
    ) / 1e6


@lru_cache(maxsize=1024)
def _listed_cost(usage: Usage, model: str, url: str | None, batch: bool = False) -> float | None:
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    name = re.sub(rf"^({'|'.join(_MAKERS)})[:/]", "", model)
    maker = next((each for each, family in _MAKERS.items() if re.match(family, name)), None)
    context = {"processing": "batch"} if batch else None
    price = partial(genai_prices.calc_price, tokens, price_context=context)
    try:
        if maker:
            return float(price(name, provider_id=maker).total_price)
        if url:
            return float(price(model, provider_api_url=url).total_price)
    except LookupError, ValueError:
        pass
    return None

"""Ollama cuts a prompt that is too long to half its context, and answers as if it had not."""

import re

from trialbook.providers.base import Completion, Prompt

# Half of the smallest context that local servers start with.
_FEWEST_TOKENS_OF_A_CUT = 2000
_MARGIN = 0.9  # For a tokenizer that now and then joins two pieces.
_CJK = "\u3040-\u9fff"
_SIGNS = r"!-&(-/:-@\[-`{-~"  # ASCII's, without the apostrophe of "don't".
# Tokenizers split text into such pieces first, and then make one token or more of each.
_PIECE = re.compile(
    rf"[{_CJK}]{{1,3}} | [0-9]{{1,3}} | [{_SIGNS}]?[^\s0-9{_SIGNS}{_CJK}]+ | [{_SIGNS}]+", re.X
)


def sign_of_a_cut(prompt: Prompt, completion: Completion) -> str | None:
    """The server's own count gives it away, where it is less than any tokenizer would make."""
    read = completion.usage.input_tokens if completion.usage else 0
    if read < _FEWEST_TOKENS_OF_A_CUT:
        return None
    texts = [prompt.system or "", *(message["content"] for message in prompt.messages)]
    sent = int(_MARGIN * sum(len(_PIECE.findall(text)) for text in texts))
    if read >= sent:
        return None
    return f"the server read {read:,} tokens of {sent:,} or more; raise its context size"

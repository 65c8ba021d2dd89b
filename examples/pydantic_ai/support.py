"""A Pydantic AI support agent, and the function through which trialbook calls it."""

import os
from pathlib import Path
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ToolCallPart

ORDERS = {"41822": {"status": "shipped", "charges": [24.90, 24.90]}}

agent = Agent(
    os.environ.get("SUPPORT_MODEL", "openai-chat:gpt-4o-mini"),
    instructions=Path(__file__).with_name("prompt.md").read_text(encoding="utf-8"),
)
conversations: dict[str, list[ModelMessage]] = {}


@agent.tool_plain
def lookup_order(order_id: str) -> dict[str, Any]:
    """The status and the charges of an order."""
    return ORDERS.get(order_id, {"error": "no such order"})


@agent.tool_plain
def create_refund(order_id: str, amount: float) -> str:
    """Pays an amount back to the customer."""
    return f"refunded ${amount:.2f} for order {order_id}"


async def answer(question: str, session_id: str) -> dict[str, Any]:
    result = await agent.run(question, message_history=conversations.get(session_id))
    conversations[session_id] = result.all_messages()
    parts = [part for message in result.new_messages() for part in message.parts]
    return {
        "output": result.output,
        "tool_calls": [
            {"name": part.tool_name, "arguments": part.args}
            for part in parts
            if isinstance(part, ToolCallPart)
        ],
        "model": result.response.model_name,
        "usage": {
            "input_tokens": result.usage.input_tokens,
            "output_tokens": result.usage.output_tokens,
            "cache_read_tokens": result.usage.cache_read_tokens,
        },
    }

"""Each way to ask a model through the SDKs, as their users write it."""

from collections.abc import Callable
from dataclasses import dataclass

import anthropic
import openai

from capacity_client import AsyncClient

PROVIDER_KEY = "sk-secret-of-the-provider"


def _chat(sdk, prompt, system, most, **request):
    messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": prompt}]
    return sdk.chat.completions.create(messages=messages, max_completion_tokens=most, **request)


def _responses(sdk, prompt, system, most, **request):
    return sdk.responses.create(input=prompt, instructions=system, max_output_tokens=most, **request)


def _messages(sdk, prompt, system, most, ttl="5m", **request):
    if system:
        request["system"] = [
            {"type": "text", "text": system, "cache_control": {"type": "ephemeral", "ttl": ttl}}
        ]
    return sdk.messages.create(messages=[{"role": "user", "content": prompt}], max_tokens=most, **request)


@dataclass(frozen=True)
class Style:
    name: str
    create: Callable
    text_of: Callable
    streams: bool = False

    def begin(self, sdk, prompt="Is permit 17 valid?", system=None, most=100, mishap=None, **request):
        if mishap:
            request["extra_headers"] = {"Mishap": mishap, **request.get("extra_headers", {})}
        return self.create(sdk, prompt, system, most, stream=self.streams, **request)

    def ask(self, sdk, **request):
        reply = self.begin(sdk, **request)
        return "".join(map(self.text_of, reply)) if self.streams else self.text_of(reply)

    async def ask_async(self, sdk, **request):
        reply = await self.begin(sdk, **request)
        return "".join([self.text_of(each) async for each in reply]) if self.streams else self.text_of(reply)


CHAT = Style("chat", _chat, lambda reply: reply.choices[0].message.content)
CHAT_STREAM = Style("chat stream", _chat, lambda chunk: chunk.choices[0].delta.content, True)
RESPONSES = Style("responses", _responses, lambda reply: reply.output_text)
RESPONSES_STREAM = Style("responses stream", _responses, lambda event: getattr(event, "delta", ""), True)
MESSAGES = Style("messages", _messages, lambda reply: reply.content[0].text)
MESSAGES_STREAM = Style(
    "messages stream",
    _messages,
    lambda event: event.delta.text if event.type == "content_block_delta" else "",
    True,
)
STYLES = (CHAT, CHAT_STREAM, RESPONSES, RESPONSES_STREAM, MESSAGES, MESSAGES_STREAM)


def name_of(value):
    return getattr(value, "name", None)


def sdk_for(style, client, url, max_retries=0, **options):
    is_async = isinstance(client, AsyncClient)
    if style.create is _messages:
        kind = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
    else:
        kind, url = openai.AsyncOpenAI if is_async else openai.OpenAI, f"{url}/v1"
    return kind(
        base_url=url, api_key=PROVIDER_KEY, max_retries=max_retries, http_client=client.http_client(**options)
    )

"""Asks a server that speaks OpenAI's chat protocol, and keeps text and keys from going astray.

Rate limits and time-outs are retried five times, and a wrong key or name stops the command at once.
Redirects are not followed, and variables such as OPENAI_API_KEY are ignored.
"""

import json
import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from multiprocessing.pool import ThreadPool
from typing import Any

import httpx2
import openai

from turnlab.errors import UserError
from turnlab.inference.language_model import cache
from turnlab.inference.language_model.cache import Answer
from turnlab.inference.language_model.prompts import Prompt
from turnlab.system.loopback import is_loopback
from turnlab.system.progress import tracked
from turnlab.text.fingerprints import fingerprint

log = logging.getLogger(__name__)

KEY_VARIABLE = "TURNLAB_LLM_KEY"
_RETRIES = 5
"""The client waits as long as a server asks, or else for 15 seconds in all."""
_FAILURES_IN_A_ROW = 8
_NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout)
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_TOO_LONG = re.compile(r"context[ _](size|length|window)|too (long|large)|maximum context", re.I)
_FILTERED = re.compile(r"content[ _](filter|policy|management)|moderation|flagged", re.I)
_NO_SUCH_MODEL = re.compile(r"(invalid|unknown|not a valid) model|model.*not (found|exist)", re.I)
_FORWARDED = re.compile(r".*[-:]cloud")
"""Ollama passes the requests for models with such names on to its makers' servers."""
Reader = Callable[[str, str | None], str]
"""Turns an answer's text and a role into a label, or raises ValueError."""


class _Failure(Exception):
    """One request got no usable answer. The message is the cause, as the user is told it."""

    def __init__(self, cause: str, detail: str | None = None) -> None:
        super().__init__(cause)
        self.detail = detail
        """What the server or the connection said, if they may be at fault and not the prompt."""


def checked_address(url: str) -> httpx2.URL:
    """Return a server's address. No refusal repeats it, since it may hold a key."""
    try:
        address = httpx2.URL(url.strip().rstrip("/").removesuffix("/chat/completions"))
    except httpx2.InvalidURL:
        address = httpx2.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise UserError(
            "a language model needs the address of its server, such as http://127.0.0.1:8080/v1. "
            "Name it with --llm-url, or in a recipe with --model.url."
        )
    if address.userinfo or address.query or address.fragment:
        raise UserError(
            "a language model's address can't contain a login or a query, as it is shown and "
            f"stored. Put the key in the environment variable {KEY_VARIABLE}."
        )
    return address


class Service:
    """One model on one server."""

    def __init__(
        self, name: str, url: str, may_send: bool, temperature: float | None, timeout: float
    ) -> None:
        self._name, self._address = name, checked_address(url)
        self._temperature, self._timeout = temperature, timeout
        self._takes_temperature = temperature is not None
        self._is_local = is_loopback(self._address.host)
        is_forwarded = self._is_local and bool(_FORWARDED.fullmatch(name))
        self.needs_consent = not may_send and (is_forwarded or not self._is_local)
        self.place = str(self._address) + " and on to Ollama's cloud" * is_forwarded
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{KEY_VARIABLE} has characters that are not valid in a key")
        self._is_reachable = False
        self.counts = Counter[str]()
        """The answers and their tokens. Those whose names start with `cached_` cost nothing now."""
        self.failures = Counter[str]()

    @cached_property
    def served(self) -> str:
        """The model that answers, if the server has only one and it goes by another name.

        llama.cpp answers to any name, so this tells the answers of its models apart in the cache.
        """
        key = fingerprint([str(self._address), self._name])
        known = answer.value if (answer := cache.read(key)) else ""
        if self.needs_consent:
            return known
        try:
            listed = self._client.with_options(max_retries=0, timeout=10).models.list().data
            names = [str(model.id) for model in listed]
        except openai.APIConnectionError as error:
            self._is_reachable = not isinstance(error.__cause__, _NO_CONNECTION)
            return known
        except (openai.APIError, AttributeError, TypeError, ValueError):  # It need not list any.
            self._is_reachable = True
            return known
        self._is_reachable = True
        found = re.split(r"[/\\]", names[0])[-1] if len(names) == 1 else ""
        found = "" if self._name in (*names, found.removesuffix(":latest")) else found
        if found:
            log.info("The server's only model is %s.", found)
        if found != known:
            cache.write(key, Answer(value=found))
        return found

    def key_of(self, prompt: Prompt) -> str:
        """Return the hash under which a prompt's answer is cached."""
        return fingerprint([str(self._address), self._name, self.served, self._temperature, prompt])

    def labels(self, prompts: Mapping[str, Prompt], read: Reader, at_once: int) -> dict[str, str]:
        """Return the label for each prompt's key, from the cache or the server, where one came."""
        labels = {}
        for key in prompts:
            if answer := cache.read(key):
                labels[key] = answer.value
                self._count(answer, "cached_")
        if not (keys := [key for key in prompts if key not in labels]):
            return labels
        if self.needs_consent:  # Callers have asked already, with the amounts.
            raise UserError(f"nothing is sent to {self.place} without --send-text")
        if not self._is_reachable:
            vars(self).pop("served", None)
            if self.key_of(prompts[keys[0]]) != keys[0] or not self._is_reachable:
                raise UserError(f"no server answers at {self._address}. Is it running?")

        def ask(key: str) -> tuple[str, Answer | _Failure]:
            try:
                cache.write(key, answer := self._answer(prompts[key], read))
            except _Failure as failure:
                return key, failure
            return key, answer

        in_a_row = 0
        with ThreadPool(at_once) as pool:  # Ctrl-C doesn't wait for its threads.
            # The first goes alone. It shows a wrong key, and lets the server cache the codebook.
            waves = (pool.imap_unordered(ask, wave) for wave in (keys[:1], keys[1:]))
            outcomes = (outcome for wave in waves for outcome in wave)
            for key, outcome in tracked(outcomes, "Asking", len(keys), "segments"):
                if isinstance(outcome, Answer):
                    labels[key], in_a_row = outcome.value, 0
                    self._count(outcome)
                    continue
                self.failures[str(outcome)] += 1
                in_a_row += 1
                if in_a_row % _FAILURES_IN_A_ROW == 0 or (outcome.detail and not labels):
                    self._require_working(prompts[key], read)
        return labels

    def _require_working(self, failed: Prompt, read: Reader) -> None:
        """Stop unless a harmless segment gets an answer, which puts the fault in the text."""
        try:
            self._count(
                self._request(failed, 'Segment to code\nSpeaker 1: "Hello."', read), "trial_"
            )
        except _Failure as failure:
            detail = f" ({failure.detail})" if failure.detail else ""
            raise UserError(
                f"{self._name} at {self._address} can't code even one word, as {failure}{detail}. "
                "The answers so far are cached, so the same command resumes from here."
            ) from None

    def _answer(self, prompt: Prompt, read: Reader) -> Answer:
        try:
            return self._request(prompt, prompt.user, read)
        except _Failure as failure:
            if failure.detail:  # The client has tried again already.
                raise
        return self._request(prompt, prompt.bare, read).model_copy(
            update={"is_bare": prompt.bare != prompt.user}
        )

    def _request(self, prompt: Prompt, message: str, read: Reader) -> Answer:
        has_temperature = self._takes_temperature
        try:
            # The schema bounds the answer. Servers differ in what they call a limit of tokens.
            reply = self._client.chat.completions.create(
                model=self._name,
                messages=[
                    {"role": "system", "content": prompt.system},
                    {"role": "user", "content": message},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "codes", "strict": True, "schema": prompt.schema},
                },
                temperature=self._temperature if has_temperature else openai.omit,
            )
            choice, usage = reply.choices[0], reply.usage
            content, refusal = choice.message.content, choice.message.refusal
        except openai.APIStatusError as error:
            if has_temperature and error.status_code == 400 and "temperature" in error.message:
                self._takes_temperature = False  # Reasoning models refuse to be given one.
                return self._request(prompt, message, read)
            raise self._problem(error) from None
        except openai.APIConnectionError as error:
            raise _Failure("the server didn't answer", error.message) from None
        except (openai.APIError, AttributeError, LookupError, TypeError, json.JSONDecodeError):
            raise _Failure("the server failed", "its reply is not a chat completion") from None
        tokens: dict[str, Any] = {
            name: getattr(usage, name, None) or 0 for name in ("prompt_tokens", "completion_tokens")
        }
        try:
            return Answer(value=read(str(content or ""), prompt.role), **tokens)
        except ValueError:
            self.counts.update({f"trial_{name}": count for name, count in tokens.items()})
        if refusal or choice.finish_reason == "content_filter":
            raise _Failure("the model refused")
        is_cut = choice.finish_reason == "length"
        raise _Failure("the answer was cut off" if is_cut else "the answer broke the codebook")

    def _problem(self, error: openai.APIStatusError) -> Exception:
        """Tell what concerns one prompt from what would befall all, and so stops the work."""
        status, said = error.status_code, " ".join(error.message.split())
        said = (said.replace(self._key, "***") if self._key else said)[:300]
        if status in (400, 403) and _FILTERED.search(said):
            return _Failure("the model refused")
        if status == 413 or (status != 429 and _TOO_LONG.search(said)):
            return _Failure("the prompt was too long for the model's context")
        if status in (401, 403):  # The server's own words may quote part of the key.
            problem = f"refused the key in {KEY_VARIABLE}" if self._key else "wants a key"
            return UserError(f"{self._address} {problem}. Set {KEY_VARIABLE} to its key.")
        if status in (404, 405) or (status < 500 and _NO_SUCH_MODEL.search(said)):
            return UserError(
                f"{self._address} has no model called {self._name}, or that address lacks a part "
                f"such as /v1. It said: {said}"
            )
        if status < 400:
            return UserError(
                f"{self._address} redirects to another address. turnlab sends text only to the "
                "address that you name, so name the new one."
            )
        if status == 402 or error.code == "insufficient_quota":
            return UserError(f"{self._address} has no credit left for this key. It said: {said}")
        return _Failure(
            "the rate limit was still exceeded after several tries"
            if status == 429
            else "the server failed",
            said,
        )

    def _count(self, answer: Answer, kind: str = "") -> None:
        self.counts[f"{kind}answers"] += 1
        self.counts[f"{kind}prompt_tokens"] += answer.prompt_tokens
        self.counts[f"{kind}completion_tokens"] += answer.completion_tokens
        self.counts["bare"] += answer.is_bare

    @cached_property
    def _client(self) -> openai.OpenAI:
        # A proxy or a redirect would take the text somewhere that the user hasn't named.
        http = httpx2.Client(
            trust_env=not self._is_local,
            follow_redirects=False,
            event_hooks={"request": [partial(_with_own_headers, self._key)]},
        )
        options: dict[str, Any] = {"timeout": self._timeout, "max_retries": _RETRIES}
        return openai.OpenAI(base_url=self._address, api_key="unused", http_client=http, **options)


def _with_own_headers(key: str, request: httpx2.Request) -> None:
    """Remove what the client took from OPENAI_* variables, which are meant for another service."""
    for name in set(request.headers) - _HEADERS:
        del request.headers[name]
    if key:
        request.headers["Authorization"] = f"Bearer {key}"

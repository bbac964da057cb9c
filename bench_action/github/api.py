"""Requests to GitHub, with retries that are bounded and never repeat a creation."""

import itertools
import json
import random
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import requests
from github import Auth, Github
from pydantic import BaseModel, ValidationError

from bench_action import __version__, files
from bench_action.errors import UserError
from bench_action.github.token import Token

PAGE = 100

Result = TypeVar("Result")
Shape = TypeVar("Shape", bound=BaseModel)


class GitHubError(UserError):
    def __init__(self, text: str, status: int | None = None) -> None:
        super().__init__(text)
        self.status = status

    def advice(self, permission: str) -> str:
        """The message, with the remedy where it is a refusal."""
        is_refusal = self.status in (401, 403, 404) and not isinstance(self, TransientError)
        return f"{self}." + (f" Give the job `{permission}`." if is_refusal else "")


class TransientError(GitHubError):
    """Worth another try. The request may or may not have taken effect."""

    def __init__(self, text: str, status: int | None = None, wait: float = 0.0) -> None:
        super().__init__(text, status)
        self.wait = wait


class _QueryError(BaseModel):
    type: str = ""
    message: str = ""


class _QueryErrors(BaseModel):
    errors: list[_QueryError] = []


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int = 5
    first_wait_s: float = 0.5
    timeout_s: int = 15
    total_s: float = 90
    """Lost to failures and waits in one stage, after which each request gets a single try."""


RETRIES = RetryPolicy()


class Api:
    """One repository's REST API. Paths are relative to it, unless they begin with a slash."""

    def __init__(self, url: str, repository: str, token: Token) -> None:
        self.retries = RETRIES
        self._repository = repository
        self._lost_s = 0.0
        # PyGithub's own retries repeat a POST, and sleep for as long as a rate limit lasts.
        try:
            self._requester = Github(
                base_url=url,
                auth=Auth.Token(token.value) if token.value else None,
                user_agent=f"bench-action/{__version__}",
                timeout=self.retries.timeout_s,
                retry=None,
                seconds_between_requests=None,
                seconds_between_writes=None,
            ).requester
        except (AssertionError, ValueError):
            raise UserError(f"GITHUB_API_URL is '{url}'. It must be an http(s) address.") from None

    def get(self, shape: type[Shape], path: str, **query: str | int) -> Shape:
        return self.retry(lambda: _validated(shape, self._json(path, query), path))

    def page(self, shape: type[Shape], path: str, key: str = "", **query: str | int) -> list[Shape]:
        """One page of a list, which some replies wrap in an object under `key`."""
        return self.whole_list(shape, path, key, **{"per_page": PAGE, **query})

    def whole_list(
        self, shape: type[Shape], path: str, key: str = "", **query: str | int
    ) -> list[Shape]:
        """A list that comes in one reply."""

        def read() -> list[Shape]:
            reply = self._json(path, query)
            items = reply.get(key) if key and isinstance(reply, dict) else reply
            if not isinstance(items, list):
                raise TransientError(f"GitHub's answer to GET {path} is not a list")
            return [_validated(shape, item, path) for item in items]

        return self.retry(read)

    def each(
        self, shape: type[Shape], path: str, key: str = "", *, pages: int, **query: str | int
    ) -> Iterator[Shape]:
        for number in range(1, pages + 1):
            items = self.page(shape, path, key, page=number, **query)
            yield from items
            if len(items) < PAGE:
                return

    def query(self, shape: type[Shape], text: str, **variables: str) -> Shape:
        """GraphQL, for what REST does not tell."""

        def read() -> Shape:
            body = {"query": text, "variables": variables}
            headers, reply = self.send("POST", self._requester.graphql_url, body=body)
            try:
                # GraphQL tells of its faults, a rate limit among them, with status 200.
                if errors := _QueryErrors.model_validate_json(reply).errors:
                    message = f"GitHub refused a query ({errors[0].message[:200]})"
                    if errors[0].type in ("FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND"):
                        raise GitHubError(message, 403)
                    raise TransientError(message, wait=_wait_asked(headers))
                return shape.model_validate_json(reply)
            except ValidationError as error:
                cause = files.explain(error)
                raise TransientError(f"GitHub's answer to a query is odd: {cause}") from None

        return self.retry(read)

    def change(self, verb: str, path: str, body: Mapping[str, Any] | None = None) -> None:
        """A PATCH or DELETE, which does no harm when repeated."""
        self.retry(lambda: self.send(verb, path, body=body))

    def create(self, path: str, body: Mapping[str, Any], exists: Callable[[], bool]) -> None:
        """A POST. Its reply can be lost, so `exists` is asked before each further try."""
        tries = itertools.count()
        self.retry(lambda: (next(tries) and exists()) or self.send("POST", path, body=body))

    def retry(self, attempt: Callable[[], Result]) -> Result:
        number = 0
        while True:
            started = time.monotonic()
            try:
                return attempt()
            except TransientError as error:
                backoff = self.retries.first_wait_s * 2**number * random.uniform(0.75, 1.25)
                wait = max(error.wait, backoff)
                number += 1
                self._lost_s += time.monotonic() - started
                if number >= self.retries.attempts or self._lost_s + wait > self.retries.total_s:
                    raise
                self._lost_s += wait
                time.sleep(wait)

    def send(
        self,
        verb: str,
        path: str,
        query: Mapping[str, str | int] | None = None,
        body: Mapping[str, Any] | None = None,
    ) -> tuple[Mapping[str, str], str]:
        """One try: the reply's headers and text."""
        is_whole = path.startswith(("/", self._requester.graphql_url))
        url = path if is_whole else f"/repos/{self._repository}/{path}".rstrip("/")
        request = f"{verb} {path or url}"
        try:
            status, headers, text = self._requester.requestJson(
                verb, url, dict(query or {}), input=body
            )
        except (requests.RequestException, RuntimeError) as error:
            raise TransientError(
                f"GitHub did not answer {request} ({type(error).__name__})"
            ) from None
        if status < (400 if verb == "GET" else 300):  # a write that is redirected was not made
            return headers, text
        message = f"GitHub answered {request} with {status}{_explanation(text)}"
        if status >= 500 or status in (408, 429) or (status == 403 and "rate limit" in text):
            raise TransientError(message, status, _wait_asked(headers))
        raise GitHubError(message, status)

    def _json(self, path: str, query: Mapping[str, str | int]) -> Any:
        try:
            return json.loads(self.send("GET", path, query)[1])
        except ValueError:
            raise TransientError(f"GitHub's answer to GET {path} is not JSON") from None


def _validated(shape: type[Shape], value: Any, path: str) -> Shape:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        raise GitHubError(f"GitHub's answer to GET {path} is odd: {files.explain(error)}") from None


def _explanation(text: str) -> str:
    try:
        return f" ({str(json.loads(text)['message'])[:200]})"
    except (ValueError, KeyError, TypeError):
        return ""


def _wait_asked(headers: Mapping[str, str]) -> float:
    try:
        if "retry-after" in headers:
            return float(headers["retry-after"])
        if headers.get("x-ratelimit-remaining") == "0":
            return float(headers["x-ratelimit-reset"]) - time.time() + 1
    except (KeyError, ValueError):
        pass
    return 0.0

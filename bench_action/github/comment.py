"""One comment for each job, updated in place."""

import re
from dataclasses import dataclass
from functools import cached_property

from bench_action.github.api import Api, GitHubError, TransientError
from bench_action.github.context import RunAttempt
from bench_action.github.model import Comment, User

_MARKER = re.compile(r"<!-- bench-action (\S+) run (\d{1,19})\.(\d{1,9}) -->")
_PAGES = 30


@dataclass(frozen=True)
class Thread:
    """The paths of a conversation, and of a comment in it."""

    comments: str
    comment: str

    @classmethod
    def of_pull(cls, number: int) -> "Thread":
        return cls(f"issues/{number}/comments", "issues/comments")

    @classmethod
    def of_commit(cls, sha: str) -> "Thread":
        return cls(f"commits/{sha}/comments", "comments")


class JobComment:
    """The comment that begins with this job's marker, and that this token's account wrote."""

    def __init__(self, api: Api, thread: Thread, key: str) -> None:
        self._api = api
        self._thread = thread
        self._key = key

    def post(self, text: str, attempt: RunAttempt, may_create: bool) -> User | None:
        """Returns the comment's author, if there is a comment."""
        body = f"<!-- bench-action {self._key} run {attempt[0]}.{attempt[1]} -->\n{text}"
        ours = self._ours()
        if not ours and may_create:
            self._api.create(self._thread.comments, {"body": body}, lambda: bool(self._ours()))
            ours = self._ours()  # another run may have made one in the same moment
        if not ours:
            return None
        # Every run picks the same comment to keep and the same text for it, so races settle.
        first, *surplus = ours
        latest = max(ours, key=_attempt_of)
        if _attempt_of(latest) > attempt:
            body = latest.body
        if first.body != body:
            self._api.change("PATCH", f"{self._thread.comment}/{first.id}", {"body": body})
        for comment in surplus:
            try:
                self._api.change("DELETE", f"{self._thread.comment}/{comment.id}")
            except GitHubError as error:
                if error.status != 404:
                    raise
        return first.user

    def _ours(self) -> list[Comment]:
        comments = self._api.each(Comment, self._thread.comments, pages=_PAGES)
        ours = {
            comment.id: comment
            for comment in comments
            if (marker := _MARKER.match(comment.body))
            and marker[1] == self._key
            and self._wrote(comment.user)
        }
        return [ours[id] for id in sorted(ours)]

    def _wrote(self, author: User | None) -> bool:
        # A workflow's token and an app's cannot ask who they are; both write as bots.
        return author is not None and (author.type == "Bot" or author.login == self._login)

    @cached_property
    def _login(self) -> str | None:
        try:
            return self._api.get(User, "/user").login
        except TransientError:
            raise
        except GitHubError:
            return None


def _attempt_of(comment: Comment) -> RunAttempt:
    marker = _MARKER.match(comment.body)
    assert marker
    return int(marker[2]), int(marker[3])

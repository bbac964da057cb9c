"""What a pull request's description said when a label was put on it."""

from datetime import datetime
from typing import Generic, TypeVar

from bench_action.github.api import Api
from bench_action.github.model import Label, Pull, User
from bench_action.results.model import Model

_QUERY = """
query($id: ID!) {
  node(id: $id) {
    ... on PullRequest {
      labelings: timelineItems(last: 100, itemTypes: [LABELED_EVENT]) {
        nodes { ... on LabeledEvent { at: createdAt by: actor { login } label { name } } }
      }
      revisions: userContentEdits(first: 100) {
        nodes { at: editedAt by: editor { login } text: diff deleted: deletedAt }
      }
    }
  }
}
"""

Item = TypeVar("Item")


class _Labeling(Model):
    at: datetime
    by: User | None = None
    label: Label


class _Revision(Model):
    at: datetime
    by: User | None = None
    text: str | None = None
    """The whole description, though GitHub calls it a diff."""
    deleted: datetime | None = None


class _Nodes(Model, Generic[Item]):
    nodes: list[Item]


class _Past(Model):
    labelings: _Nodes[_Labeling]
    revisions: _Nodes[_Revision]


class _Data(Model):
    node: _Past


class _Reply(Model):
    data: _Data


def as_labelled(api: Api, pull: Pull, label: str) -> str | None:
    """The description that whoever added the label saw, or has written since.

    `None` where that is lost: an author can delete a revision, or bury it under many.
    """
    past = api.query(_Reply, _QUERY, id=pull.node_id).data.node
    oldest_first = past.revisions.nodes[::-1]  # which also orders two edits in one second
    revisions = sorted(oldest_first, key=lambda revision: revision.at)
    if not revisions:  # never edited
        return pull.body or ""
    own = [one for one in past.labelings.nodes if one.label.name.casefold() == label.casefold()]
    if not own:
        return None
    last = max(own, key=lambda labeling: labeling.at)
    seen = [one for one in revisions if one.at <= last.at or (one.by and one.by == last.by)]
    return (seen[-1].text or "") if seen and not seen[-1].deleted else None

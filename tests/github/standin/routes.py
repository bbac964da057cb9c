"""The REST operations, named as the OpenAPI description names them."""

import random
from dataclasses import dataclass, field

from tests.github.standin.world import BOT, OWN, PERSON, PERSONAL_TOKEN, World

ROUTES = {}


@dataclass
class Call:
    world: World
    token: str
    query: dict
    body: dict | None
    headers: dict = field(default_factory=dict)
    """Of the reply."""

    @property
    def user(self):
        return PERSON if self.token == PERSONAL_TOKEN else BOT

    def page(self, items):
        size = min(100, int(self.query.get("per_page", 30)))
        return items[(int(self.query.get("page", 1)) - 1) * size :][:size]


class Refusal(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


def route(verb, path, status=200):
    def register(function):
        whole = path if path == "/user" else f"/repos/{{owner}}/{{repo}}{path}"
        ROUTES[f"{verb} {whole}"] = (function, status)
        return function

    return register


@route("GET", "/user")
def user(call):
    if call.token != PERSONAL_TOKEN:
        raise Refusal(403, "Resource not accessible by integration")
    return PERSON


@route("GET", "")
def repository(call):
    return OWN | {"default_branch": "main"}


@route("GET", "/commits")
def commits(call):
    return [
        {"sha": sha} for sha in call.page(call.world.git("rev-list", call.query["sha"]).split())
    ]


@route("GET", "/compare/{basehead}")
def compare(call, basehead):
    return {"merge_base_commit": {"sha": call.world.git("merge-base", *basehead.split("..."))}}


@route("GET", "/pulls")
def pulls(call):
    def head(pull):
        return f"{pull['head']['repo']['owner']['login']}:{pull['head']['ref']}"

    found = [p for p in call.world.pulls.values() if p["state"] == call.query.get("state", "open")]
    return call.page([pull for pull in found if call.query.get("head", head(pull)) == head(pull)])


@route("GET", "/pulls/{pull_number}")
def pull(call, number):
    return call.world.pulls[int(number)]


@route("GET", "/commits/{commit_sha}/pulls")
def pulls_of_commit(call, sha):
    return [pull for pull in call.world.pulls.values() if pull.get("merge_commit_sha") == sha]


@route("GET", "/actions/runs/{run_id}")
def run(call, id):
    return call.world.runs[int(id)]


@route("GET", "/actions/workflows/{workflow_id}/runs")
def runs(call, workflow):
    own = [run for run in call.world.runs.values() if run["path"].endswith(f"/{workflow}")]
    if not own:
        raise LookupError
    fields = {"branch": "head_branch", "head_sha": "head_sha", "event": "event"}
    wanted = {field: call.query[key] for key, field in fields.items() if key in call.query}
    found = [run for run in reversed(own) if wanted.items() <= run.items()]
    return {"total_count": len(found), "workflow_runs": call.page(found)}


@route("GET", "/actions/runs/{run_id}/jobs")
def jobs(call, id):
    found = call.world.jobs.get(int(id), [])
    return {"total_count": len(found), "jobs": call.page(found)}


@route("GET", "/git/matching-refs/{ref}")
def matching_refs(call, start):
    lines = call.world.git("for-each-ref", "--format=%(objectname) %(refname)", f"refs/{start}")
    return [{"ref": ref, "object": {"sha": sha}} for sha, ref in map(str.split, lines.splitlines())]


@route("GET", "/actions/artifacts")
@route("GET", "/actions/runs/{run_id}/artifacts")
def artifacts(call, run_id=None):
    world = call.world
    world.take_in_act_artifacts()
    found = [
        a
        for a in world.artifacts.values()
        if int(run_id or a["run_id"]) == a["run_id"]
        and call.query.get("name", a["name"]) == a["name"]
    ]
    random.Random(len(found)).shuffle(found)  # no order is promised
    listed = [
        {key: a[key] for key in ("id", "name", "expired", "created_at")}
        | {
            "size_in_bytes": len(a["data"]),
            "digest": a["digest"] if world.has_digests else None,
            "workflow_run": {"id": a["run_id"]},
        }
        for a in call.page(found)
    ]
    return {"total_count": len(found), "artifacts": listed}


@route("GET", "/actions/artifacts/{artifact_id}/{archive_format}", 302)
def download(call, id, _):
    if call.world.artifacts[int(id)]["expired"]:
        raise Refusal(410, "Artifact has expired")
    call.headers["Location"] = f"{call.world.url}/_storage/{id}?signature=secret"


@route("GET", "/issues/{issue_number}/comments")
@route("GET", "/commits/{commit_sha}/comments")
def comments(call, thread):
    return [
        _shown(c) for c in call.page([c for c in call.world.comments if str(c["number"]) == thread])
    ]


@route("POST", "/issues/{issue_number}/comments", 201)
@route("POST", "/commits/{commit_sha}/comments", 201)
def create_comment(call, thread):
    number = thread if len(thread) == 40 else call.world.pulls[int(thread)]["number"]
    comment = {"id": next(call.world.ids), "number": number, "user": call.user}
    call.world.comments.append(comment | {"body": _within(call.body["body"], 65_536)})
    return _shown(call.world.comments[-1])


@route("PATCH", "/issues/comments/{comment_id}")
@route("PATCH", "/comments/{comment_id}")
def edit_comment(call, id):
    _comment(call, id)["body"] = _within(call.body["body"], 65_536)
    return _shown(_comment(call, id))


@route("DELETE", "/issues/comments/{comment_id}", 204)
@route("DELETE", "/comments/{comment_id}", 204)
def delete_comment(call, id):
    call.world.comments.remove(_comment(call, id))


@route("GET", "/commits/{ref}/check-runs")
def checks(call, sha):
    found = [
        c
        for c in call.world.checks
        if (c["head_sha"], c["name"]) == (sha, call.query["check_name"])
    ]
    found = found if call.query.get("filter") == "all" else found[-1:]
    return {"total_count": len(found), "check_runs": [_check(c) for c in call.page(found[::-1])]}


@route("POST", "/check-runs", 201)
def create_check(call):
    if call.token == PERSONAL_TOKEN:
        raise Refusal(403, "You must authenticate via a GitHub App.")
    _within(call.body["output"]["summary"].encode(), 65_535)
    _within(call.body["output"]["annotations"], 50)
    call.world.checks.append(call.body | {"id": next(call.world.ids)})
    return _check(call.world.checks[-1])


def _comment(call, id):
    return {comment["id"]: comment for comment in call.world.comments}[int(id)]


def _shown(comment):
    return {key: comment[key] for key in ("id", "body", "user")}


def _check(check):
    return {key: check[key] for key in ("id", "name", "head_sha", "external_id", "conclusion")}


def _within(value, limit):
    if len(value) > limit:
        raise Refusal(422, f"Validation Failed: at most {limit} are allowed")
    return value

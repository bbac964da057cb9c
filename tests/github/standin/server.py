"""The HTTP side of the stand-in, and the faults that it can be told to have."""

import base64
import contextlib
import gzip
import json
import os
import re
import subprocess
import threading
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.github.standin import schema
from tests.github.standin.routes import ROUTES, Call, Refusal
from tests.github.standin.world import PERSONAL_TOKEN, READ_TOKEN, REPOSITORY, WRITE_TOKEN, World

_TOKENS = (WRITE_TOKEN, READ_TOKEN, PERSONAL_TOKEN)
_CONTROLS = ("push", "pull_request", "merge_group", "workflow_run", "state")
_PATTERNS = {
    route: re.compile(
        re.sub(r"\{\w+\}", "([^/]+)", route.replace("{owner}/{repo}", REPOSITORY)).replace(
            "matching-refs/([^/]+)", "matching-refs/(.+)"
        )
    )
    for route in ROUTES
}


class Fault(Enum):
    SERVER_ERROR = auto()
    RATE_LIMIT = auto()
    HOURLY_LIMIT = auto()
    QUERY_LIMIT = auto()
    FORBIDDEN = auto()
    MOVED = auto()
    DROPPED = auto()
    SILENCE = auto()
    # With these the request takes effect.
    LOST_REPLY = auto()
    LATE_ERROR = auto()
    TRUNCATED = auto()


_REFUSALS = {
    Fault.SERVER_ERROR: (502, "<html>Bad gateway</html>", {}),
    Fault.RATE_LIMIT: (
        403,
        '{"message": "You have exceeded a secondary rate limit"}',
        {"Retry-After": "0"},
    ),
    Fault.HOURLY_LIMIT: (403, '{"message": "API rate limit exceeded"}', {"Retry-After": "3000"}),
    Fault.QUERY_LIMIT: (200, '{"errors": [{"type": "RATE_LIMITED", "message": "Too many"}]}', {}),
    Fault.FORBIDDEN: (403, '{"message": "Resource not accessible by integration"}', {}),
    Fault.MOVED: (307, '{"message": "Moved Permanently"}', {"Location": "/repositories/1"}),
}


class GitHub(World):
    """`fault` is given each request, as "VERB /path", and returns a `Fault` or `None`."""

    def __init__(self, origin, port=0, act_artifacts=None, enterprise=False):
        super().__init__(origin, act_artifacts)
        self.fault = lambda request: None
        self.lock = threading.RLock()
        self.prefix = "/api/v3" if enterprise else ""
        self.has_digests = not enterprise
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url = self.url + self.prefix

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def handle_any(self):
        self.github = self.server.github
        parts = urlsplit(self.path)
        self.query = dict(parse_qsl(parts.query))
        self.data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.suppress(ConnectionError):
            if parts.path.startswith(f"/{REPOSITORY}"):
                self._send(*self._git(parts))
            elif control := re.search(r"/_control/(\w+)$", parts.path):
                with self.github.lock:
                    self._send(200, json.dumps(self._control(control[1])), {})
            else:
                self._serve(parts.path)

    do_GET = do_POST = do_PATCH = do_DELETE = handle_any

    def log_message(self, *_):
        pass

    def _serve(self, path):
        github = self.github
        is_storage = path.startswith("/_storage/")
        is_query = path == f"{github.prefix.removesuffix('/v3')}/graphql"
        if not (is_storage or is_query or path.startswith(github.prefix)):
            return self._send(404, "{}", {})
        request = f"{self.command} {path if is_storage else path.removeprefix(github.prefix)}"
        with github.lock:
            if not is_storage:
                github.requests.append(request)
            fault = github.fault(request)
            if fault in _REFUSALS:
                return self._send(*_REFUSALS[fault])
            if fault not in (Fault.DROPPED, Fault.SILENCE):
                answer = self._storage if is_storage else self._query if is_query else self._api
                status, body, headers = answer(request)
        if fault is Fault.SILENCE:
            self.rfile.read()  # until the client gives up
        elif fault is Fault.LATE_ERROR:
            self._send(*_REFUSALS[Fault.SERVER_ERROR])
        elif fault not in (Fault.DROPPED, Fault.LOST_REPLY):
            self._send(
                status, body[: len(body) // 2] if fault is Fault.TRUNCATED else body, headers
            )
        return None

    def _api(self, request):
        github = self.github
        matches = ((route, pattern.fullmatch(request)) for route, pattern in _PATTERNS.items())
        route, match = next((pair for pair in matches if pair[1]), (None, None))
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        call = Call(github, token, self.query, json.loads(self.data or "null"))
        faults = schema.request_faults(route, call.query, call.body) if route else ["no such route"]
        try:
            if faults:
                raise Refusal(422, faults[0])
            if token not in _TOKENS:
                raise Refusal(401, "Bad credentials")
            if token == READ_TOKEN and self.command != "GET":
                raise Refusal(403, "Resource not accessible by integration")
            function, status = ROUTES[route]
            value = function(call, *map(unquote, match.groups()))
            text, faults = schema.reply(route, status, "" if value is None else json.dumps(value))
        except Refusal as refusal:
            status, text = refusal.status, json.dumps({"message": refusal.message})
            faults = faults or [refusal.message] * (status == 422)
        except LookupError:
            status, text = 404, '{"message": "Not Found"}'
        github.violations += [f"{request}: {fault}" for fault in faults]
        return status, text, call.headers

    def _query(self, request):
        """The one GraphQL query that is made, which any token may send."""
        past = self.github.pasts[json.loads(self.data)["variables"]["id"]]
        node = {name: {"nodes": nodes} for name, nodes in past.items()}
        return 200, json.dumps({"data": {"node": node}}), {}

    def _storage(self, request):
        if "Authorization" in self.headers:
            self.github.violations.append("the token was sent to artifact storage")
        return 200, self.github.artifacts[int(request.rpartition("/")[2])]["data"], {}

    def _control(self, name):
        if name == "upload":
            return self.github.upload(int(self.query["run_id"]), self.query["name"], self.data)
        assert name in _CONTROLS
        return getattr(self.github, name)(**json.loads(self.data or "{}"))

    def _git(self, parts):
        """Smart HTTP for a private repository."""
        given = [h.split()[-1] for h in self.headers.get_all("Authorization", ())]
        token = base64.b64decode(given[0]).decode().partition(":")[2] if len(given) == 1 else None
        if token not in _TOKENS or (token == READ_TOKEN and "receive-pack" in self.path):
            return 403, "", {}
        if "/info/lfs/" in parts.path:
            return self._lfs(parts.path.rpartition("/")[2])
        is_packed = self.headers.get("Content-Encoding") == "gzip"
        data = gzip.decompress(self.data) if is_packed else self.data
        variables = {
            "GIT_PROJECT_ROOT": self.github.git("rev-parse", "--absolute-git-dir"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_CONFIG_PARAMETERS": "'uploadpack.allowFilter=1' 'uploadpack.allowAnySHA1InWant=1'",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": parts.path.removeprefix(f"/{REPOSITORY}").removeprefix(".git"),
            "QUERY_STRING": parts.query,
            "REQUEST_METHOD": self.command,
            "REMOTE_USER": "workflow",
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(data)),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=data, env=os.environ | variables, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200").split()[0]), body, headers

    def _lfs(self, name):
        """Git LFS's batch API, for downloads."""
        if name != "batch":
            [file] = self.github.origin.glob(f".git/lfs/objects/*/*/{name}")
            return 200, file.read_bytes(), {}
        place = f"{self.github.url}/{REPOSITORY}.git/info/lfs/objects"
        objects = [
            wanted | {"actions": {"download": {"href": f"{place}/{wanted['oid']}"}}}
            for wanted in json.loads(self.data)["objects"]
        ]
        return 200, json.dumps({"objects": objects}), {}

    def _send(self, status, body, headers):
        data = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        defaults = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (defaults | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

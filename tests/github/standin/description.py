"""Fetches GitHub's OpenAPI description and example events with npm, and keeps what tests use."""

import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.github.standin.routes import ROUTES
from tests.github.standin.schema import PATH, load

_PACKAGES = {
    "@octokit/openapi@24.0.0": "package/generated/api.github.com.json",
    "@octokit/webhooks-examples@7.6.1": "package/api.github.com/index.json",
}
_EVENTS = ("pull_request", "push", "merge_group", "workflow_run", "workflow_dispatch")


def _plain(node, document, is_fields=False):
    """JSON Schema with no references, prose or examples."""
    if isinstance(node, list):
        return [_plain(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, group, kind, name = node["$ref"].split("/")
        return _plain(document[group][kind][name], document)
    dropped = () if is_fields else ("description", "example", "examples", "title")
    plain = {
        key: _plain(value, document, key == "properties" and not is_fields)
        for key, value in node.items()
        if key not in dropped
    }
    if not is_fields and plain.pop("nullable", False):
        if "type" not in plain:
            return {"anyOf": [{"type": ["null"]}, plain]}
        plain["type"] = [plain["type"], "null"]
        plain |= {"enum": [*plain["enum"], None]} if "enum" in plain else {}
    return plain


def _operation(route, document):
    def schema(part):
        return part.get("content", {}).get("application/json", {}).get("schema")

    verb, path = route.split()
    operation = _plain(document["paths"][path][verb.lower()], document)
    parameters = operation.get("parameters", ())
    return {
        "query": {p["name"]: p["schema"] for p in parameters if p["in"] == "query"},
        "body": schema(operation.get("requestBody", {})),
        "replies": {status: schema(part) for status, part in operation["responses"].items()},
    }


def _download(package, member):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--silent", package], cwd=folder, check=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            return json.load(archive.extractfile(member))


def main():
    if load() and set(load()["operations"]) == set(ROUTES):
        return
    document, webhooks = (_download(*source) for source in _PACKAGES.items())
    kept = {
        "operations": {route: _operation(route, document) for route in ROUTES},
        "events": {hook["name"]: hook["examples"] for hook in webhooks if hook["name"] in _EVENTS},
    }
    PATH.parent.mkdir(exist_ok=True)
    PATH.write_text(json.dumps(kept))


if __name__ == "__main__":
    main()

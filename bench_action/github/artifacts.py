"""Lists and downloads artifacts. Their content is data: nothing is unpacked to disk."""

import hashlib
import io
import time
import zipfile
import zlib

import requests

from bench_action import files, limits
from bench_action.github.api import Api, GitHubError, TransientError
from bench_action.github.model import Artifact

MOST_FILES = 64

_DOWNLOAD_S = 300
_CHUNK = 1 << 16


def of_run(api: Api, run_id: int) -> list[Artifact]:
    """Of each name, the latest: a re-run uploads its artifacts again."""
    found = api.each(Artifact, f"actions/runs/{run_id}/artifacts", "artifacts", pages=10)
    return list({a.name: a for a in sorted(found, key=lambda a: a.id)}.values())


def read(api: Api, artifact: Artifact, limit: int = limits.FILE_BYTES) -> dict[str, str]:
    """The text of its JSON files, by name. `limit` holds for the archive, and for its content."""
    if artifact.size_in_bytes > limit:
        raise _too_large(artifact, limit)
    return api.retry(lambda: _unpack(artifact, _download(api, artifact, limit), limit))


def _download(api: Api, artifact: Artifact, limit: int) -> bytes:
    headers, _ = api.send("GET", f"actions/artifacts/{artifact.id}/zip")
    data, deadline = bytearray(), time.monotonic() + _DOWNLOAD_S
    try:
        # The address is signed, lasts a minute, and is not GitHub's: it gets no token.
        address = headers.get("location", "")
        with requests.get(address, stream=True, timeout=api.retries.timeout_s) as reply:
            reply.raise_for_status()
            for chunk in reply.iter_content(_CHUNK):
                data += chunk
                if len(data) > limit:
                    raise _too_large(artifact, limit)
                if time.monotonic() > deadline:
                    raise requests.Timeout
    except requests.RequestException as error:  # whose text would show the signed address
        raise TransientError(f"{artifact.name} did not download ({type(error).__name__})") from None
    digest = artifact.digest or ""
    if digest.startswith("sha256:") and digest != f"sha256:{hashlib.sha256(data).hexdigest()}":
        raise TransientError(f"{artifact.name} arrived damaged")
    return bytes(data)


def _unpack(artifact: Artifact, data: bytes, limit: int) -> dict[str, str]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [m for m in archive.infolist() if m.filename.endswith(".json")]
            if len(members) > MOST_FILES or sum(m.file_size for m in members) > limit:
                raise _too_large(artifact, limit)
            texts = {}
            for member in members:
                # The other methods unpack without a bound, whatever size the header claims.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise GitHubError(f"{artifact.name} is not compressed as artifacts are")
                with archive.open(member) as file:
                    texts[member.filename] = files.decode(file.read(member.file_size + 1))
            return texts
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        # With a digest the download was whole, so another would be no better.
        kind = GitHubError if artifact.digest else TransientError
        raise kind(f"{artifact.name} is not a whole zip archive") from None


def _too_large(artifact: Artifact, limit: int) -> GitHubError:
    return GitHubError(
        f"{artifact.name} is over the limit of {limit >> 20} MiB in {MOST_FILES} files"
    )

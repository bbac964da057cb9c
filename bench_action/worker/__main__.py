"""Answers the parent's requests, one line each, on a private pair of pipes."""

import base64
import faulthandler
import gc
import io
import json
import os
import pickle
import sys

import bench_action.worker.messages  # noqa: F401 - once, and not in every fork
from bench_action.worker.forking import die_with_parent
from bench_action.worker.session import Session


def main(request_fd: int, reply_fd: int) -> None:
    faulthandler.enable()
    gc.freeze()  # the imports ran with collection off, and made nothing worth collecting
    gc.enable()
    die_with_parent()
    os.set_inheritable(request_fd, False)
    os.set_inheritable(reply_fd, False)
    with io.FileIO(request_fd) as requests, open(reply_fd, "wb") as replies:

        def reply(answer: object) -> None:
            replies.write(json.dumps(answer, default=vars).encode() + b"\n")
            replies.flush()

        # Unbuffered: a session may fork as it starts, and each child would answer what was ahead.
        session = Session(pickle.loads(base64.b64decode(requests.readline())))
        reply({"answer": None})
        for line in io.BufferedReader(requests):
            reply(session.attempt(pickle.loads(base64.b64decode(line)).answer))
    # A driver's own shutdown can take longer than the round did.
    os._exit(0)


main(int(sys.argv[1]), int(sys.argv[2]))

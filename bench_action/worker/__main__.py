"""Answers the parent's requests, one JSON line each, on a private pair of pipes."""

import faulthandler
import gc
import io
import itertools
import json
import os
import sys

from bench_action.worker.forking import die_with_parent
from bench_action.worker.server import Server


def main(request_fd: int, reply_fd: int) -> None:
    faulthandler.enable()
    gc.freeze()  # the imports ran with collection off, and made nothing worth collecting
    gc.enable()
    die_with_parent()
    os.set_inheritable(request_fd, False)
    os.set_inheritable(reply_fd, False)
    with io.FileIO(request_fd) as requests, open(reply_fd, "wb") as replies:
        server = Server()
        # The first request may fork, and each child would answer what had been read ahead.
        for line in itertools.chain([requests.readline()], io.BufferedReader(requests)):
            reply = server.answer(**json.loads(line))
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()
    # A driver's own shutdown can take longer than the round did.
    os._exit(0)


main(int(sys.argv[1]), int(sys.argv[2]))

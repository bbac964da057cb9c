"""Answers the parent's requests, one JSON line each, on a private pair of pipes."""

import ctypes
import faulthandler
import gc
import json
import os
import signal
import sys

from bench_action.worker.server import Server

_PR_SET_PDEATHSIG = 1


def main(request_fd: int, reply_fd: int) -> None:
    faulthandler.enable()
    gc.freeze()  # the imports ran with collection off, and made nothing worth collecting
    gc.enable()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.set_inheritable(request_fd, False)
    os.set_inheritable(reply_fd, False)
    with open(request_fd, "rb") as requests, open(reply_fd, "wb") as replies:
        server = Server()
        for line in requests:
            reply = server.answer(**json.loads(line))
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()
    # A driver's own shutdown can take longer than the round did.
    os._exit(0)


main(int(sys.argv[1]), int(sys.argv[2]))

"""Answers the parent's requests until it is killed. The arguments are a socket and the parent's process id."""

import os
import pickle
import socket
import sys

from blackwell_cts.gpu.child.server import Server
from blackwell_cts.gpu.messages import spin_until_readable
from blackwell_cts.processes import die_with


def serve(channel: int, parent: int) -> None:
    die_with(parent)
    server = Server()
    stream = socket.socket(fileno=channel).makefile("rwb")
    while True:
        spin_until_readable(channel, 0.003)
        calls = pickle.load(stream)
        try:
            for method, arguments in calls:
                reply = getattr(server, method)(*arguments)
        except Exception as error:
            reply = error
        pickle.dump(reply, stream, protocol=5)
        stream.flush()


if __name__ == "__main__":
    try:
        serve(*map(int, sys.argv[1:]))
    except (EOFError, ConnectionError):  # the parent has gone
        os._exit(0)

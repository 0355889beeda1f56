"""Waiting for, and ending, the servers and commands that tests start."""

import socket
import time
from contextlib import ExitStack, suppress

import psutil


def wait_for(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return result


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def wait_for_port(process, port):
    def is_listening():
        assert process.poll() is None, f"{process.args} has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(is_listening)


def family_of(process):
    """A child of the test, and all that it has started."""
    with suppress(psutil.NoSuchProcess):
        return [own := psutil.Process(process.pid), *own.children(recursive=True)]
    return []


def kill_family(process):
    for member in family_of(process):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()

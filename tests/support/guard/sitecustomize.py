"""Refuses connections to anything but loopback and the model hub, in tests and in the Python they start."""

import ipaddress
import os
import sys
from urllib.parse import urlsplit

MODEL_HOSTS = ("huggingface.co", "hf.co")


class OutsideConnectionError(BaseException):
    """Not an Exception, so that no retry loop can swallow it."""


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback or ipaddress.ip_address(host).is_unspecified
    except ValueError:
        return host in ("", "localhost", os.uname().nodename)


def is_model_host(host):
    hosts = (*MODEL_HOSTS, urlsplit(os.environ.get("HF_ENDPOINT", "")).hostname)
    return any(known and (host == known or host.endswith(f".{known}")) for known in hosts)


def install():
    import socket

    resolve = socket.getaddrinfo
    model_addresses = set()

    def check(host):
        host = host.decode() if isinstance(host, bytes) else host or ""
        if not (is_loopback(host) or is_model_host(host) or host in model_addresses):
            raise OutsideConnectionError(f"tests may not contact {host}")
        return host

    def guarded_resolve(host, *args, **kwargs):
        name = check(host)
        answers = resolve(host, *args, **kwargs)
        if is_model_host(name):
            model_addresses.update(answer[4][0] for answer in answers)
        return answers

    def audit(event, args):
        if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
            check(args[1][0])

    socket.getaddrinfo = guarded_resolve
    sys.addaudithook(audit)


if __name__ == "sitecustomize":
    install()

import socket
import sys

import pytest


def refused():
    """By its message: a parallel worker has the guard twice, as `sitecustomize` and from conftest."""
    return pytest.raises(BaseException, match=r"tests may not contact provider\.invalid")


def test_outside_hosts_are_refused_before_any_packet_is_sent():
    with refused():
        socket.getaddrinfo("provider.invalid", 443)
    # Raising the audit event by hand opens no socket.
    with refused():
        sys.audit("socket.connect", None, ("provider.invalid", 443))

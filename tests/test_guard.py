import socket
import sys

import pytest

from tests.support.guard.sitecustomize import OutsideConnectionError


def test_outside_hosts_are_refused_before_any_packet_is_sent():
    with pytest.raises(OutsideConnectionError):
        socket.getaddrinfo("provider.invalid", 443)
    # Raising the audit event by hand opens no socket.
    with pytest.raises(OutsideConnectionError):
        sys.audit("socket.connect", None, ("provider.invalid", 443))

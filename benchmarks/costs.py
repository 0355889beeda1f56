"""The time and memory that a new Python process takes."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from tempfile import TemporaryDirectory


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run(*arguments: object) -> Cost:
    """Peak memory is that of the largest process, and on Linux never below this one's."""
    # pyrosm keeps what it has read in the temporary folder, which would serve the next method.
    with TemporaryDirectory() as scratch:
        command, environment = [sys.executable, *map(str, arguments)], os.environ | {"TMPDIR": scratch}
        start = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{arguments} failed")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

"""Runs a command and prints its peak memory in megabytes. Usage: memory.py COMMAND..."""

import subprocess
import sys
import time
from pathlib import Path


def peak_megabytes(command: list[str]) -> int:
    """Follows Linux's high-water mark. The one in `getrusage` would count this interpreter too."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while child.poll() is None:
        for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM"):
                peak = int(line.split()[1])
        time.sleep(0.0002)
    return round(peak / 1024)


if __name__ == "__main__":
    print(peak_megabytes(sys.argv[1:]))

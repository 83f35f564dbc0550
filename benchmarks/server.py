"""The app in a process of its own, on loopback."""

import math
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[tuple[str, int]]:
    """Yield the app's address and process id. Its temporary files go to `folder`/served."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-u", Path(__file__).parents[1] / "app.py", f"--port={port}", "--no-browser"]
    env = os.environ | {"GRADIO_TEMP_DIR": str(folder / "served")}
    with subprocess.Popen(
        [*map(str, command), *options], env=env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            if not any(url in line for line in server.stdout or []):
                raise RuntimeError("The app did not start.")
            yield url, server.pid
        finally:
            server.kill()


def gigabytes(process: int, field: str) -> float:
    """Return VmRSS or its peak, VmHWM, where Linux's /proc tells them."""
    status = Path(f"/proc/{process}/status")
    return (
        int(status.read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e9 if status.exists() else math.nan
    )

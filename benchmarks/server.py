"""The app in a process of its own, on loopback, and a browser for it."""

import math
import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Yield the app's address and its process. Its temporary files go to `folder`/served."""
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
            yield url, server
        finally:
            server.kill()


@contextmanager
def browsing() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser.new_page(viewport={"width": 1280, "height": 900})
        browser.close()


def gigabytes(process: int, field: str) -> float:
    """Return a field such as VmRSS or its peak, VmHWM, where Linux's /proc tells it."""
    status = Path(f"/proc/{process}/status")
    found = re.search(rf"{field}:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e9 if found else math.nan

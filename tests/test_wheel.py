import os
import shutil
import subprocess
import sys

from tests.conftest import ROOT


def test_a_wheel_carries_the_weights_and_the_app(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("t2i", "training", "weights"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = ["install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    script = (
        "import t2i, t2i.ui.app, training.steps.dictionary; model = t2i.load();"
        "t2i.ui.app.build([model, t2i.load('flowers')]); print(model.folder)"
    )
    env = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True)
    assert printed.strip() == str(site / "t2i" / "weights" / "scenes")

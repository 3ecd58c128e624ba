import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

EXAMPLES = Path(__file__).parents[2] / "python" / "examples"


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture
def cli():
    """Runs the installed program, and expects an exit code."""

    def run(code, *words):
        Path("report.json").unlink(missing_ok=True)
        command = [sys.executable, "-m", "samebits", *map(str, words), "--json", "report.json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        text = done.stdout + done.stderr
        assert done.returncode == code, text
        written = Path("report.json")
        report = json.loads(written.read_text()) if written.exists() else {}
        return SimpleNamespace(text=text, report=report, findings=report.get("findings"))

    return run


@pytest.fixture
def no_corpus():
    Path("empty").mkdir()
    return "--corpus=empty"


@pytest.fixture
def example():
    """Copies an example into the test's folder, with some text replaced."""

    def write(name, changes=None, to="target.py"):
        text = (EXAMPLES / f"{name}.py").read_text()
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, new)
        Path(to).write_text(text)
        return to

    return write


@pytest.fixture
def gdn_call(device):
    """Two rows of a fused projection, in a pool whose slots are padded."""
    qkv = torch.randn(7, 2 * 64 + 2 * 16 + 8, device=device).bfloat16()
    q, k, v = qkv[:, 8:].split([64, 64, 32], dim=1)
    pool = torch.randn(500, 2 * 16 * 64 + 64, device=device)
    return {
        "q": q.unflatten(1, (1, 64)),
        "k": k.unflatten(1, (1, 64)),
        "v": v.unflatten(1, (2, 16)),
        "a": -torch.rand(7, 2, device=device),
        "b": torch.rand(7, 2, device=device).bfloat16(),
        "state": pool[:, :-64].unflatten(1, (2, 16, 64)),
        "offsets": torch.tensor([0, 6, 7], dtype=torch.int32, device=device),
        "read_slots": torch.tensor([431, 17], dtype=torch.int32, device=device),
        "out": torch.zeros(7, 2, 16, dtype=torch.bfloat16, device=device),
    }

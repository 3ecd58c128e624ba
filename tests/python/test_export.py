"""An exported script shows its fault with no samebits, and stops showing it once that is mended."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SAMEBITS_BUILD", Path(__file__).parents[2] / "build" / "default"))
DECAY = "np.exp(g[t])"
RETURN = "    return out, state"


def exported(cli, target, *options):
    finding = cli(1, "check", "--target", target, "--fail-fast", "--jobs=1", *options).findings[0]
    (made,) = cli(0, "export", "--target", target, finding["case"]).report["exports"]
    folder = Path(made["script"]).parent
    return finding, Path(shutil.move(folder, "elsewhere"))


def run_script(folder):
    Path("shadow").mkdir(exist_ok=True)
    Path("shadow/samebits.py").write_text("raise ImportError")
    command = [sys.executable, folder / "reproduce.py"]
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": "shadow"}, check=False
    ).returncode


@pytest.mark.parametrize(
    ("changes", "broken"),
    [
        ({DECAY: "np.exp(g[t] * (1.1 if t == 3 else 1))"}, "accuracy"),
        ({DECAY: "np.exp(g[t] * np.float32(1 + 2e-7 * (begin > 0)))"}, "alone"),
        ({RETURN: "    v[9:] = 0\n" + RETURN}, "frame"),
        ({RETURN: "    assert len(state) < 2\n" + RETURN}, "live"),
        ({RETURN: "    if len(state) > 1: __import__('os').abort()\n" + RETURN}, "live"),
    ],
)
def test_a_python_targets_finding(cli, example, no_corpus, changes, broken):
    finding, folder = exported(cli, example("numpy_gdn", changes), no_corpus)
    assert finding["property"] == broken
    assert run_script(folder) == 1
    example("numpy_gdn", to=folder / "target.py")
    assert run_script(folder) == 0


def test_a_top_k_finding_accepts_any_right_answer(cli, example, no_corpus):
    on_host = {'"cuda" if torch.cuda.is_available() else ': ""}
    _, folder = exported(
        cli, example("torch_topk", on_host | {"topk(k)": "topk(k, largest=k < 9)"}), no_corpus
    )
    assert run_script(folder) == 1
    example("torch_topk", on_host | {"topk(k)": "topk(k, sorted=False)"}, to=folder / "target.py")
    assert run_script(folder) == 0


@pytest.mark.parametrize(
    ("fault", "broken"),
    [
        ("unordered", "oracle"),
        ("lengths_read_at_capture", "graph"),
        ("needs_a_clean_workspace", "poison"),
    ],
)
def test_a_shared_librarys_finding(cli, monkeypatch, no_corpus, fault, broken):
    monkeypatch.setenv("FAULT", fault)
    monkeypatch.setenv("SOUND_TARGET", str(BUILD / "targets" / "emulator.so"))
    finding, folder = exported(
        cli, BUILD / "tests" / "faulty.so", no_corpus, f"--property={broken}"
    )
    assert finding["property"] == broken
    assert run_script(folder) == 1


def test_a_case_that_passes_is_not_exported(cli, gdn_call):
    import samebits

    samebits.save_case("call.json", samebits.gdn, **gdn_call)
    assert "it does not fail" in cli(2, "export", "--target=emulator", "call.json").text
    assert not list(Path("exports").iterdir())

import inspect
import subprocess
import sys
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import samebits
import samebits.torch
import torch


def copied(call):
    return {name: tensor.clone() for name, tensor in call.items()}


def results_of(function, call):
    call = copied(call)
    function(**call)
    return call["out"], call["state"]


def test_the_package_needs_neither_torch_nor_a_gpu():
    script = "import sys, samebits; assert 'torch' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script],
        env={"CUDA_VISIBLE_DEVICES": ""} | {"PYTHONPATH": ":".join(sys.path)},
        check=True,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_top_k_of_strided_numpy_arrays(dtype):
    logits = np.random.default_rng(0).normal(size=(300, 3)).astype(dtype).T[::-1]
    out = np.empty((3, 8), np.int32)
    samebits.topk_decode(logits, np.array([300, 100, 5], np.int32), out)
    for row, length in enumerate([300, 100, 5]):
        best = np.sort(np.argsort(-logits[row, :length].astype("f4"), kind="stable")[:8])
        assert out[row].tolist() == [*best, *[-1] * (8 - len(best))]


def test_tensorrt_llms_options_choose_the_engine_or_say_why_not():
    logits = np.arange(100, dtype="f4")[None]
    lengths, out = np.array([100], np.int32), np.empty((1, 2), np.int32)
    prior, maxima = np.zeros((3, 2), np.int32), np.empty((1, 4), "f4")
    options = {
        "enable_heuristic_topk": True,
        "use_self_sampling_topk": False,
        "use_gvr_emission": True,
        "prior": prior,
        "slots": np.array([1], np.int32),
    }
    with pytest.warns(RuntimeWarning, match="needs a decode with block_maxima"):
        samebits.topk_decode(logits, lengths, out, **options)
    assert prior.tolist() == [[0, 0], [98, 99], [0, 0]]

    samebits.topk_block_maxima(logits, lengths, maxima)
    assert maxima.tolist() == [[31, 63, 95, 99]]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        samebits.topk_decode(logits, lengths, out, block_maxima=maxima, **options)
    with pytest.raises(ValueError, match="engine is radix; allowed: auto or block_skipping"):
        samebits.topk_decode(logits, lengths, out, engine="radix", **options)


def test_bad_arguments_are_named():
    logits, lengths = np.zeros((1, 9), "f4"), np.array([9], np.int32)
    out = np.empty((1, 4), np.int32)
    fixed = out.copy()
    fixed.flags.writeable = False
    for error, text, args, keywords in [
        (ValueError, "next_n is 0", (logits, lengths, out, 0), {}),
        (ValueError, "engine is best", (logits, lengths, out), {"engine": "best"}),
        (ValueError, "seq_lens.dtype", (logits, lengths.astype("i8"), out), {}),
        (TypeError, "out must be a writable", (logits, lengths, fixed), {}),
        (TypeError, "seq_lens must be a DLPack", (logits, [9], out), {}),
        (TypeError, "needs out", (logits, lengths), {}),
        (TypeError, "no parameter k", (logits, lengths, out), {"k": 4}),
        (TypeError, "two values for out", (logits, lengths, out), {"out": out}),
    ]:
        with pytest.raises(error, match=text):
            samebits.topk_decode(*args, **keywords)


def test_the_signatures_are_those_of_a_target_and_give_the_oracles_bits(device, cli, no_corpus):
    properties = ["oracle", "frame", "extras", "deferred"] + ["graph"] * (device == "cuda")
    features = [
        "strided",
        "reset",
        "padding",
        "write_slots",
        "snapshots",
        "commit",
        "conv_window",
        "options",
        "log",
    ]
    recurrent = {"dtypes": ["bf16", "f16"], "state_dtypes": ["f32", "bf16"], "features": features}
    top_k = {"strided": True, "extras": True}
    contract = {
        "device": device,
        "arrays": "torch" if device == "cuda" else "numpy",
        "compiles": False,
        "properties": properties,
        "budget": {"work": 1 << 18, "row_cost": 40 << 10},
        "topk_decode": top_k
        | {"engines": ["auto", "hinted", "block_skipping"], "makes_maxima": True},
        "topk_prefill": top_k,
    } | dict.fromkeys(
        ["conv1d", "gdn", "mamba2", "gated_norm", "gdn_layer", "mamba2_layer"], recurrent
    )
    Path("ours.py").write_text(f"from samebits import *\nCONTRACT = {contract!r}\n")
    checked = cli(0, "check", "--target=ours.py", "--cases=8", no_corpus).report["passes"][0]
    assert [counts["oracle"] >= 8 for counts in checked["checked"].values()] == [True] * 8


def test_the_stated_defaults_are_the_real_ones(gdn_call):
    parameters = inspect.signature(samebits.gdn).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    stated = results_of(lambda **call: samebits.gdn(**call, **defaults), gdn_call)
    torch.testing.assert_close(stated, results_of(samebits.gdn, gdn_call), rtol=0, atol=0)


def test_flags_may_be_booleans(gdn_call, device):
    fresh = gdn_call | {"has_state": torch.zeros(2, dtype=torch.bool, device=device)}
    zeros = gdn_call | {"state": torch.zeros_like(gdn_call["state"])}
    assert torch.equal(results_of(samebits.gdn, fresh)[0], results_of(samebits.gdn, zeros)[0])


def test_drafts_outlast_a_flush(device):
    def draw(*shape):
        return torch.randn(shape, generator=random).to(device, torch.bfloat16)

    def ints(*values):
        return torch.tensor(values, dtype=torch.int32, device=device)

    def step(state, first, end, **keywords):
        tokens = [tensor[first:end] for tensor in inputs]
        batch = (ints(0, end - first), ints(0), torch.empty_like(tokens[2]))
        samebits.gdn(*tokens, state, *batch, numerics="recurrent", **keywords)

    random = torch.Generator().manual_seed(0)
    inputs = (draw(7, 1, 64), draw(7, 1, 64), draw(7, 2, 16), -draw(7, 2).abs(), draw(7, 2))
    plain, logged = (torch.ones(1, 2, 16, 64, device=device) for _ in range(2))
    step(plain, 0, 5)

    log = torch.zeros(1, samebits.log_words(2, 1, 16, 64), dtype=torch.int32, device=device)
    for first, end, accepted in ((0, 3, 3), (3, 7, 2)):
        step(logged, first, end, log=log, is_verify=ints(1).byte())
        samebits.flush(ints(0), logged, log)
        samebits.accept(ints(accepted), ints(0), state=logged, log=log)
    samebits.flush(ints(0), logged, log)
    assert torch.equal(logged, plain)


def test_torch_ops_declare_what_they_write(gdn_call):
    torch.library.opcheck(torch.ops.samebits.gdn.default, tuple(copied(gdn_call).values()))


def test_torch_compile_gives_the_same_bits(gdn_call, device):
    def step(**call):
        torch.ops.samebits.gdn(**call)
        call["out"].mul_(2)

    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = results_of(torch.compile(step, fullgraph=True, backend=backend), gdn_call)
    out, state = results_of(samebits.gdn, gdn_call)
    assert out.any()
    torch.testing.assert_close(compiled, (2 * out, state), rtol=0, atol=0)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("function", [samebits.gdn, torch.ops.samebits.gdn])
def test_a_graph_captures_the_call_on_the_current_stream(gdn_call, function):
    expected = results_of(function, gdn_call)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function(**gdn_call)
    assert not gdn_call["out"].any()
    graph.replay()
    torch.testing.assert_close((gdn_call["out"], gdn_call["state"]), expected, rtol=0, atol=0)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_cupy_arrays_run_on_cupys_stream(device):
    cupy = pytest.importorskip("cupy")
    logits, lengths = cupy.arange(99, dtype="f4")[None], cupy.array([50], "i4")
    out = cupy.zeros((1, 2), "i4")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        samebits.topk_decode(logits, lengths, out)
        graph = stream.end_capture()
        assert out.tolist() == [[0, 0]]
        graph.launch()
        assert out.tolist() == [[48, 49]]
    with pytest.raises(ValueError, match="seq_lens is on another device"):
        samebits.topk_decode(logits, lengths.get(), out)

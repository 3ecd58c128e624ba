"""Python modules as targets: sound ones pass, and each kind of fault or mistake is named."""

import json
from pathlib import Path

import pytest
import samebits

TOP_K = """
import numpy as np
CONTRACT = {contract}
def topk_prefill(logits, row_starts, row_ends, out):
    out[...] = -1
    for row, (start, end) in enumerate(zip(row_starts, row_ends)):
        scores = logits[row, start:max(start, end)].astype("f8")
        keys = np.where(np.isnan(scores), {nan}, scores.clip(-1e300, 1e300))
        best = {choose}[: out.shape[1]]
        out[row, : len(best)] = {write}
"""


def top_k(contract=None, nan="np.inf", choose="np.argsort(-keys, kind='stable')", write="best"):
    text = TOP_K.format(contract=contract or {}, nan=nan, choose=choose, write=write)
    Path("target.py").write_text(text)
    return "--target=target.py"


HIGH_TIES = "(len(keys) - 1 - np.argsort(-keys[::-1], kind='stable'))"
SHUFFLED = "np.random.permutation(best)"


@pytest.mark.parametrize(
    ("how", "strict", "lenient", "kind"),
    [
        ({"choose": HIGH_TIES}, {"ties": "lowest"}, {}, "a tie does not go to the lower index"),
        ({"nan": "-np.inf"}, {}, {"nan": "lowest"}, "a higher score is left out"),
        ({"nan": "0"}, {"nan": "lowest"}, {"nan": "never"}, "a higher score is left out"),
        (
            {"write": SHUFFLED},
            {"properties": ["repeat"]},
            {"properties": ["repeat", "oracle"], "order": "any"},
            "reruns disagree",
        ),
    ],
)
def test_top_k_is_held_to_its_own_rules(cli, no_corpus, how, strict, lenient, kind):
    failed = cli(1, "check", top_k(strict, **how), no_corpus, "--fail-fast", "--cases=200")
    assert failed.findings[0]["kind"] == kind
    cli(0, "check", top_k(lenient, **how), no_corpus, "--cases=200")


def test_what_a_target_cannot_do_is_listed(cli):
    target = top_k(
        write="best if len(best) < 600 else (_ for _ in ()).throw(NotImplementedError('large K'))"
    )
    checked = cli(0, "check", target).report["passes"][0]
    assert {"oracle", "alone", "bf16", "strides"} <= set(checked["not_checked"]["topk_prefill"])
    assert checked["skipped"]["not implemented: large K"] > 0


@pytest.mark.parametrize(
    ("changes", "likely"),
    [
        ({'"gates"': '"state_layout": "kv", "gates"'}, "the state is transposed"),
        ({"np.exp(g[t])": "g[t]"}, 'set "gates": "decay"'),
        ({'"prepared"': '"decay"'}, 'set "gates": "prepared"'),
        ({'"prepared"': '"raw"', "offsets: Any)": "offsets: Any, **_)"}, "is given raw gates"),
        ({"** -0.5": "** 0"}, "the scale of q is missing"),
        ({"np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6)": "1"}, "no L2 norm"),
        ({"np.repeat(": "np.tile(", "v.shape[1] // k.shape[1], axis=1": "(1, 2, 1)"}, "h % groups"),
    ],
)
def test_the_first_pass_names_an_adapters_mistake(cli, example, changes, likely):
    run = cli(1, "check", "--target", example("numpy_gdn", changes), "--jobs=1")
    assert likely in run.findings[0]["likely"]
    assert run.report["cases"] == 1


def test_the_first_pass_names_indices_that_ignore_the_window(cli):
    assert "count from column 0" in cli(1, "check", top_k(write="best + start")).text


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {'"prepared"': '"decay"', "np.exp(g[t])": "g[t]"},
        {
            '"gates"': '"state_layout": "kv", "gates"',
            "zip(state,": "zip(state.swapaxes(2, 3),",
        },
        {'"gates"': '"features": ["padding", "strided"], "pad_slots": [0], "gates"'},
        {'"gates"': '"resumes": False, "gates"'},
        {'"gates"': '"prefill": False, "gates"'},
    ],
)
def test_a_sound_gdn_passes_in_each_convention(example, changes):
    target = example("numpy_gdn", changes | {', "alone", "split"': ', "alone"'} if changes else {})
    assert "PASSED" in samebits.check(target, cases=20, op=["gdn"])


def test_a_gate_rounded_through_bf16_is_caught_on_a_recurrent_path(example):
    rounds = {"np.exp(g[t])": "np.exp(g[t].astype(v.dtype).astype('f4'))"}
    chunked_prefill = {'"gates"': '"roundings": {"prefill": "bf16", "chunk": 64}, "gates"'}
    with pytest.raises(AssertionError, match="a state is outside the error budget"):
        samebits.check(example("numpy_gdn", rounds | chunked_prefill), fail_fast=True)
    declared = {'"gates"': '"roundings": {"gates": "bf16"}, "gates"'}
    samebits.check(example("numpy_gdn", rounds | declared), cases=20, property="accuracy")


def test_roundings_that_would_explain_a_finding_are_named(cli, example):
    rounds = {"np.exp(g[t])": "np.exp(g[t].astype(v.dtype).astype('f4'))"}
    (finding,) = cli(1, "check", "--target", example("numpy_gdn", rounds), "--jobs=1").findings
    assert '"gates":"bf16"' in finding["likely"].replace(" ", "")


def test_a_zeros_sign_and_a_plain_softplus_are_no_alarm(example):
    """Most Triton kernels add the state to zeros, and take log(1 + exp(x))."""
    changes = {
        '"prepared",': '"raw", "features": ["split_anywhere"],',
        "offsets: Any)": "offsets: Any, a_log, dt_bias)",
        "    out = v.astype": "    x = g.astype('f4') + dt_bias.astype('f4')\n"
        "    g = -np.exp(a_log) * np.where(x > 20, x, np.log(1 + np.exp(x)))\n"
        "    beta = 1 / (1 + np.exp(-beta.astype('f4')))\n"
        "    state += 0\n"
        "    out = v.astype",
    }
    samebits.check(example("numpy_gdn", changes), cases=60, property=["accuracy", "split"])


def test_a_correct_chunked_bf16_kernel_passes():
    samebits.check(Path(__file__).with_name("chunked_bf16.py"), cases=60)


@pytest.mark.parametrize("name", ["torch_topk", "transformers_gdn", "transformers_mamba2"])
def test_the_examples_that_need_no_gpu_pass(example, name):
    samebits.check(example(name), cases=15, jobs=1)


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("def gdn(:", 2, "SyntaxError"),
        ("x = 1", 2, "defines none of"),
        ("import no_such_kernels", 3, "no_such_kernels"),
        ("def topk_decode(logits): pass", 2, "must take logits, seq_lens, out"),
        ("CONTRACT = {'device': 'tpu'}", 2, "device is 'tpu'"),
        ("CONTRACT = {'tie': 'any'}\ndef topk_decode(*a): pass", 2, "tie is not a field"),
        ("def topk_decode(*a):\n  1 / 0", 1, "ZeroDivisionError (line 2)"),
        ("import os\ndef topk_decode(*a):\n  os.abort()", 1, "SIGABRT"),
        ("def gdn(*a): pass", 1, "gdn has no parameter"),
    ],
)
def test_a_broken_module_gets_its_cause(cli, text, code, message):
    Path("target.py").write_text(text)
    assert message in cli(code, "check", "--target=target.py", "--jobs=1").text


def test_compiling_has_its_own_deadline_and_few_shapes(cli, no_corpus):
    target = top_k({"compiles": True}, write="compiled(out.shape[1], best)")
    with open("target.py", "a") as file:
        file.write(
            "import time\nseen = set()\n"
            "def compiled(k, best):\n"
            "    if k not in seen: time.sleep(0.6)\n"
            "    seen.add(k); assert len(seen) <= 2; return best\n"
        )
    cli(0, "check", target, "--timeout=0.2")
    hung = cli(1, "check", target, no_corpus, "--compile-timeout=0.2", "--jobs=1")
    assert hung.findings[0]["kind"] == "the call does not return"


def test_against_compares_two_targets_bit_for_bit(cli, example, no_corpus):
    main = example("numpy_gdn", to="main.py")
    options = ("--against", main, "--property=against", "--cases=10", no_corpus)
    same = cli(0, "check", "--target", example("numpy_gdn"), *options)
    assert same.report["passes"][0]["checked"]["gdn"]["against"] == 10

    branch = example("numpy_gdn", {"np.exp(g[t])": "np.exp2(g[t] * np.float32(1.442695))"})
    cli(0, "check", "--target", branch, "--cases=5", no_corpus)
    (finding,) = cli(1, "check", "--target", branch, *options).findings
    assert (finding["kind"], finding["minimised"]) == ("the two targets differ", True)
    cli(1, *finding["replay"].split()[1:])
    cli(0, "check", top_k({"order": "any"}), "--against=emulator", "--cases=5", no_corpus)


def test_a_leak_of_nan_is_a_finding_of_its_own(cli, example, no_corpus):
    target = example("numpy_gdn", {"    return out, state": "    return out + 0 * out[0], state"})
    (finding,) = cli(
        1, "check", "--target", target, "--property=alone", "--fail-fast", "--jobs=1", no_corpus
    ).findings
    assert finding["kind"].endswith("a NaN leaks in")


def test_a_campaign_finds_a_python_targets_fault(cli):
    target = top_k(write="best if len(keys) < 5000 else 0 * best")
    (finding,) = cli(1, "fuzz", target, "--fail-fast", "--time=60", "--seed=1").findings
    assert "5000" in finding["boundary"]


CONFIGS = {
    "Qwen3.5": {
        "text_config": {
            "linear_num_value_heads": 32,
            "linear_num_key_heads": 16,
            "linear_value_head_dim": 128,
            "linear_key_head_dim": 128,
            "linear_conv_kernel_dim": 4,
        }
    },
    "Nemotron-H": {
        "mamba_num_heads": 128,
        "n_groups": 8,
        "mamba_head_dim": 80,
        "ssm_state_size": 256,
        "conv_kernel": 4,
        "time_step_limit": [0.0, float("inf")],
    },
    "DeepSeek V4": {"index_topk": 512, "compress_ratios": [0, 128, 4, 128, 4]},
}


def takes_for(cli, *options):
    contract = cli(0, "info", "--target=emulator", "--model=.", *options).report["targets"]
    return {op["name"]: op["takes"] for op in contract["emulator"]["operators"]}


@pytest.mark.parametrize(
    ("name", "op", "expected"),
    [
        ("Qwen3.5", "gdn", {"usual_shapes": [{"heads": 2, "value_dim": 128}]}),
        ("Nemotron-H", "mamba2", {"usual_shapes": [{"heads": 8, "value_dim": 80, "key_dim": 256}]}),
        ("DeepSeek V4", "topk_decode", {"usual_ks": [512], "usual_ratio": 4}),
    ],
)
def test_a_model_sets_the_operators_and_their_sizes(cli, no_corpus, name, op, expected):
    Path("config.json").write_text("\ufeff" + json.dumps(CONFIGS[name], indent=2), newline="\r\n")
    takes = takes_for(cli, "--tp=16")
    assert expected.items() <= takes[op].items()
    assert len(takes) == (2 if op == "topk_decode" else 4)
    cli(
        0,
        "check",
        "--target=emulator",
        "--model=.",
        "--tp=16",
        "--cases=1",
        "--property=oracle",
        no_corpus,
    )


@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("qwen3_next", "gdn"),
        ("qwen3_5", "gdn"),
        ("nemotron_h", "mamba2"),
        ("granitemoehybrid", "mamba2"),
        ("deepseek_v32", "topk_decode"),
        ("deepseek_v4", "topk_decode"),
    ],
)
def test_configs_as_transformers_saves_them(cli, name, op):
    from transformers import AutoConfig

    AutoConfig.for_model(name).save_pretrained(".")
    takes = takes_for(cli)[op]
    assert takes.get("usual_shapes") or takes["usual_ks"]
    assert takes.get("usual_ratio", 1) == (4 if name == "deepseek_v4" else 1)


def test_a_model_that_cannot_be_used_gets_its_cause(cli):
    Path("config.json").write_text(json.dumps(CONFIGS["Qwen3.5"]))
    assert "--tp is 3" in cli(2, "check", "--target=emulator", "--model=.", "--tp=3").text
    assert "none of the target's operators" in cli(2, "check", top_k(), "--model=.").text
    text = Path("config.json").read_text()
    Path("config.json").write_text(text.replace("32", '"32"'))
    assert "linear_num_value_heads is not a whole number" in cli(2, "info", "--model=.").text
    Path("config.json").write_text(text.replace("32", "32.0"))
    assert takes_for(cli)["gdn"]["usual_shapes"][0]["heads"] == 32


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_bench_and_fuzz_take_a_python_target_on_a_gpu(cli, device):
    contract = {"device": device, "compiles": False, "properties": ["accuracy", "graph"]}
    Path("target.py").write_text(f"from samebits import gdn\nCONTRACT = {contract}")
    timings = cli(0, "bench", "--target=target.py", "--time=3").report["timings"]
    assert timings[0]["us"] > 0
    assert cli(0, "fuzz", "--target=target.py", "--time=20").report["cases"] > 0

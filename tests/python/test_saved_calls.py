import json
from pathlib import Path

import numpy as np
import pytest
import samebits
import torch
from safetensors.torch import load_file

SPY = """
import numpy as np, samebits
CONTRACT = {"gates": "prepared", "features": ["strided", "chunked"], "properties": ["oracle"]}
def gdn(q, k, v, a, b, state, offsets, read_slots, out, numerics):
    np.savez("seen", v=v.astype("f4"), strides=[v.strides[0], state.strides[0]],
             state=state[read_slots], alignment=[v.ctypes.data % 256], offsets=offsets)
    samebits.gdn(q, k, v, a, b, state, offsets, read_slots, out, numerics=numerics)
    out[(v == 77).any((1, 2))] = 0
"""


def test_a_call_comes_back_with_its_values_strides_and_only_its_slots(cli, gdn_call):
    samebits.save_case("call.json", samebits.gdn, **gdn_call)
    assert len(load_file("call.safetensors")["state"]) == 2
    Path("spy.py").write_text(SPY)
    replayed = cli(0, "replay", "--target=spy.py", "call.json")
    assert replayed.text.startswith("call.json: the call obeys the contract")

    seen, v, state = np.load("seen.npz"), gdn_call["v"], gdn_call["state"]
    assert seen["strides"].tolist() == [2 * v.stride(0), 4 * state.stride(0)]
    assert seen["alignment"] == v.data_ptr() % 256
    assert seen["offsets"].tolist() == [0, 6, 7]
    assert np.array_equal(seen["v"], v.float().cpu())
    assert np.array_equal(seen["state"], state[[431, 17]].cpu())
    cli(0, "replay", "--target=emulator", "call.json")


def test_minimising_keeps_only_the_data_that_the_fault_needs(cli, gdn_call):
    gdn_call["v"][2, 1, 3] = 77
    samebits.save_case("call.json", samebits.gdn, **gdn_call)
    Path("spy.py").write_text(SPY)
    (finding,) = cli(1, "minimize", "--target=spy.py", "call.json").findings
    Path("call.safetensors").unlink()
    small = Path(finding["case"])
    assert len(json.loads(small.read_text())["requests"]) == 1
    assert len(load_file(small.with_suffix(".safetensors"))["v"]) == 3
    cli(1, "replay", "--target=spy.py", small)


@pytest.mark.parametrize(
    ("name", "values", "breach"),
    [
        ("read_slots", [17, 17], "rows 0 and 1 both name slot 17 of state"),
        ("read_slots", [500, 17], "row 0 names slot 500, but state has 500"),
        ("write_slots", [17, 3], "rows 0 and 1 both name slot 17"),
        ("offsets", [0, 6, 9], "offsets give row 1 the tokens from 6 to 9, of 7"),
    ],
)
def test_replay_first_says_how_a_call_broke_the_contract(
    cli, gdn_call, device, name, values, breach
):
    gdn_call[name] = torch.tensor(values, dtype=torch.int32, device=device)
    samebits.save_case("call.json", samebits.gdn, **gdn_call)
    assert f"the call breaks the contract: {breach}" in cli(2, "replay", "call.json").text


def test_every_operators_call_can_be_saved_and_passes(cli):
    def floats(*shape, dtype=torch.bfloat16):
        return torch.randn(shape).to(dtype)

    def ints(*values):
        return torch.tensor(values, dtype=torch.int32)

    batch = (ints(0, 3, 4, 6), ints(5, -1, 2))
    state, windows = floats(9, 2, 8, 64, dtype=torch.float32), floats(9, 3, 144).transpose(1, 2)
    x, z, weight, gate = floats(144, 8).T, floats(8, 16), floats(144, 4), floats(8, 2)
    keys, values, a = floats(8, 1, 64), floats(8, 2, 8), -torch.rand(2)
    verify = {
        "write_slots": ints(-1, -1, -1),
        "is_prefill": torch.zeros(3, dtype=torch.bool),
        "snapshot_slots": ints([0, 1, 2], [-1, -1, -1], [3, 4, 5]),
        "snapshots": state.clone(),
    }
    logits, indices = floats(4, 90)[:, 3:], ints([0] * 5).repeat(4, 1)
    calls = [
        (samebits.topk_decode, (logits, ints(50, 9), indices, 2, 4), {}),
        (samebits.topk_prefill, (logits, ints(0, 1, 2, 3), ints(80, 1, 9, 70), indices), {}),
        (samebits.conv1d, (x, weight, windows, *batch, floats(8, 144)), {"silu": False}),
        (
            samebits.gdn,
            (keys, keys, values, gate, gate, state, *batch, values),
            {"a_log": a} | verify,
        ),
        (
            samebits.mamba2,
            (values, gate, a, keys, keys, state, *batch, values),
            {"z": values, "dt_max": 0.5},
        ),
        (samebits.gated_norm, (values, values, floats(16), values), {"epsilon": 1e-3}),
        (
            samebits.gdn_layer,
            (x, z, gate, gate, weight, floats(8), windows, state, *batch, z),
            {"a_log": a},
        ),
        (
            samebits.mamba2_layer,
            (x, z, gate, a, weight, floats(16), windows, state, *batch, z),
            {"has_state": torch.tensor([False, True, True])},
        ),
    ]
    for operator, args, keywords in calls:
        samebits.save_case(f"calls/{operator.__name__}.json", operator, *args, **keywords)
    assert cli(0, "replay", "--target=emulator", "calls").report["cases"] == len(calls)


def test_tensors_that_do_not_fit_their_case_are_named(cli, gdn_call):
    samebits.save_case("call.json", samebits.gdn, **gdn_call)
    case = Path("call.json")
    case.write_text(case.read_text().replace('"value_dim": 16', '"value_dim": 32'))
    assert "has v as bf16 [7, 2, 16], but the geometry needs" in cli(2, "replay", case).text

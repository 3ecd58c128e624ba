"""The functions with FLA's and mamba's signatures, alone and inside transformers' models."""

import inspect

import pytest
import samebits
import torch
from transformers import (
    NemotronHConfig,
    NemotronHForCausalLM,
    Qwen3_5ForCausalLM,
    Qwen3_5TextConfig,
)
from transformers.models.nemotron_h import modeling_nemotron_h as nemotron
from transformers.models.qwen3_5 import modeling_qwen3_5 as qwen

SIZES = {"vocab_size": 96, "hidden_size": 64, "intermediate_size": 64, "head_dim": 16}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.1}


def small_qwen():
    config = Qwen3_5TextConfig(
        num_hidden_layers=3,
        layer_types=["linear_attention", "linear_attention", "full_attention"],
        linear_num_key_heads=1,
        linear_num_value_heads=2,
        linear_key_head_dim=64,
        linear_value_head_dim=32,
        **SIZES,
    )
    swaps = {
        "torch_chunk_gated_delta_rule": samebits.chunk_gated_delta_rule,
        "torch_recurrent_gated_delta_rule": samebits.fused_recurrent_gated_delta_rule,
    }
    return Qwen3_5ForCausalLM(config), qwen, swaps


def small_nemotron():
    config = NemotronHConfig(
        hybrid_override_pattern="M*M-",
        mamba_num_heads=4,
        mamba_head_dim=16,
        n_groups=2,
        ssm_state_size=64,
        chunk_size=32,
        **SIZES,
    )

    def step(state, x, dt, a, b, c, d, z, dt_bias, dt_softplus, **_):
        return samebits.selective_state_update(state, x, dt, a, b, c, d, z, dt_bias, dt_softplus)

    def scan(*args, **keywords):
        known = inspect.signature(samebits.mamba_chunk_scan_combined).parameters
        keywords = {name: value for name, value in keywords.items() if name in known}
        return samebits.mamba_chunk_scan_combined(*args, **keywords)

    swaps = {"mamba2_chunk_scan": scan, "mamba2_selective_state_update": step}
    return NemotronHForCausalLM(config), nemotron, swaps


@torch.no_grad()
def logits_of(model, tokens):
    """A prefill, and then four decodes."""
    step = model(tokens[:, :-4], use_cache=True)
    logits = [step.logits]
    for token in tokens[:, -4:].T:
        step = model(token[:, None], past_key_values=step.past_key_values, use_cache=True)
        logits.append(step.logits)
    return torch.cat(logits, dim=1).float()


@pytest.mark.parametrize("make", [small_qwen, small_nemotron])
def test_a_model_with_our_kernels_is_as_near_to_fp32_as_its_own(make, device, monkeypatch):
    model, module, swaps = make()
    for name in swaps:
        monkeypatch.setattr(module, name, inspect.unwrap(getattr(module, name)))
    model = model.eval().to(device).bfloat16().float()
    tokens = torch.randint(96, (2, 74), device=device)
    exact = logits_of(model, tokens)
    own = logits_of(model.bfloat16(), tokens)

    called = set()
    for name, ours in swaps.items():

        def counted(*args, name=name, ours=ours, **keywords):
            called.add(name)
            return ours(*args, **keywords)

        monkeypatch.setattr(module, name, counted)
    swapped = logits_of(model, tokens)
    assert called == swaps.keys()
    for part in (slice(None, -4), slice(-4, None)):
        own_error, our_error = (
            (x - exact)[:, part].norm() / exact[:, part].norm() for x in (own, swapped)
        )
        print(f"{make.__name__}: relative error {our_error:.4f}, against {own_error:.4f}")
        assert our_error < 1.25 * own_error < 0.05


def gdn_inputs(device):
    q, k, v = (torch.randn(1, 9, 2, size, device=device).bfloat16() for size in (64, 64, 16))
    return q, k, v, torch.randn(1, 9, 2, device=device), torch.randn(1, 9, 2, device=device)


@pytest.mark.parametrize("raw_gate", [False, True])
@pytest.mark.parametrize("raw_beta", [False, True])
@pytest.mark.parametrize("chunks", [False, True])
def test_packed_sequences_in_every_gate_form(device, raw_gate, raw_beta, chunks):
    q, k, v, a, b = gdn_inputs(device)
    a_log, bias = torch.randn(2, 2, device=device)
    g, beta = -a_log.exp() * torch.nn.functional.softplus(a + bias), b.sigmoid()
    initial = torch.randn(2, 2, 64, 16, device=device)
    kept = initial.clone()
    common = {"output_final_state": True, "use_qk_l2norm_in_kernel": True}
    rule = samebits.chunk_gated_delta_rule if chunks else samebits.fused_recurrent_gated_delta_rule
    out, final = rule(
        *(q, k, v, a if raw_gate else g),
        beta=b if raw_beta else beta,
        initial_state=initial,
        cu_seqlens=torch.tensor([0, 4, 9], device=device),
        use_beta_sigmoid_in_kernel=raw_beta,
        use_gate_in_kernel=raw_gate,
        A_log=a_log,
        dt_bias=bias,
        **common,
    )
    assert torch.equal(initial, kept)
    expected = inspect.unwrap(qwen.torch_recurrent_gated_delta_rule)(
        *(x[:, 4:] for x in (q, k, v, g, beta)), initial_state=initial[1:], **common
    )
    for actual, wanted in zip((out[:, 4:], final[1:]), expected, strict=True):
        # Chunks round their operands to bf16, so their error goes with the size of the whole.
        typical = wanted.float().square().mean().sqrt().item()
        torch.testing.assert_close(actual, wanted, rtol=1e-2, atol=typical / 50 if chunks else 1e-5)


def test_a_prompt_may_end_with_a_piece_of_one_token(device):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 65, 2, 64, device=device).bfloat16()
    g, beta = torch.rand(2, 1, 65, 2, device=device)

    def run(piece, state=None):
        inputs = (x[:, piece] for x in (q, k, v, -g, beta))
        return samebits.chunk_gated_delta_rule(
            *inputs, initial_state=state, output_final_state=True, use_qk_l2norm_in_kernel=True
        )

    out, final = run(slice(65))
    last, resumed = run(slice(64, 65), run(slice(64))[1])
    assert torch.equal(last, out[:, 64:])
    assert torch.equal(resumed, final)


def test_what_would_be_wrong_is_refused():
    q, k, v, g, beta = gdn_inputs("cpu")
    with pytest.raises(NotImplementedError, match="backward"):
        samebits.chunk_gated_delta_rule(q, k, v, g.clone().requires_grad_(), beta)
    with pytest.raises(NotImplementedError, match="gk"):
        samebits.fused_recurrent_gated_delta_rule(q, k, v, g, gk=g)
    state = torch.zeros(9, 2, 16, 64)
    with pytest.raises(NotImplementedError, match="A must be one value for each head"):
        samebits.selective_state_update(state, v[0], g[0], state[0], q[0], k[0])

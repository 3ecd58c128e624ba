"""Records what transformers computes for the recurrent layers, in fp32 on the CPU.

Run it without flash-linear-attention, mamba_ssm or causal-conv1d installed: transformers would
call their kernels instead of its own PyTorch code. Tensors are stored in the oracles' layouts.
"""

from collections import defaultdict
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers.models.nemotron_h.modeling_nemotron_h import NemotronHMamba2Mixer
from transformers.models.qwen3_5 import modeling_qwen3_5 as qwen

Tensors = dict[str, Tensor]

HIDDEN = 16
HEADS = 6
# Tokens per call: fewer than a conv window, a resumed prefill, and two decode steps.
CALLS = [2, 19, 1, 1]


def delta_rule() -> Tensors:
    """The bare recurrence, with keys longer than the exact oracle's 32 running sums."""
    tokens, groups, key_dim, value_dim = 10, 2, 40, 8
    query, key = torch.randn(2, 1, tokens, groups, key_dim) / 6
    key[0, 3] *= 1e-3  # Small enough that it matters where the L2 norm adds its epsilon.
    value = torch.randn(1, tokens, HEADS, value_dim)
    g = -torch.rand(1, tokens, HEADS) / 2
    beta = torch.rand(1, tokens, HEADS)
    state = torch.randn(1, HEADS, key_dim, value_dim)
    tensors = {"query": query, "key": key, "value": value, "a": g, "b": beta, "state": state.mT}
    for name, l2_norm in (("plain", False), ("l2_norm", True)):
        out, final = qwen.torch_recurrent_gated_delta_rule(
            query.repeat_interleave(HEADS // groups, dim=2),
            key.repeat_interleave(HEADS // groups, dim=2),
            value,
            g=g,
            beta=beta,
            initial_state=state,
            output_final_state=True,
            use_qk_l2norm_in_kernel=l2_norm,
        )
        tensors |= {f"{name}.out": out, f"{name}.state": final.mT}
    return tensors


def trace(module: nn.Module, config: transformers.PreTrainedConfig, inputs: list[str]) -> Tensors:
    """Randomises a layer and runs CALLS, keeping what the submodules named in `inputs` return."""
    for name, parameter in module.named_parameters():
        parameter.normal_(std=HIDDEN**-0.5 if "proj" in name else 0.7)
    # The least steps are below 0.001, where a floor would show. The greatest stay moderate, since
    # the chunked GDN subtracts fp32 running sums of the log decay and loses bits as they grow.
    module.get_parameter("dt_bias").copy_(torch.linspace(-8, -1, HEADS))

    seen: dict[str, list[Tensor]] = defaultdict(list)

    def keep(name: str, _module: nn.Module, _arguments: object, output: Tensor) -> None:
        seen[name].append(output.flatten(end_dim=-2).clone())

    for name in inputs:
        module.get_submodule(name).register_forward_hook(partial(keep, name))
    module.get_submodule("norm").register_forward_hook(partial(keep, "out"))

    cache = transformers.DynamicCache(config=config)
    for tokens in CALLS:
        module.eval()(torch.randn(1, tokens, HIDDEN), cache_params=cache)
        stored = vars(cache.layers[0])
        seen["states"].append(stored["recurrent_states"][0].clone())
        # The cache keeps one input more than the next token needs.
        seen["windows"].append(stored["conv_states"][0][..., 1:].clone())

    tensors = {name: torch.cat(parts) for name, parts in seen.items()}
    tensors |= {name: value for name, value in module.named_parameters() if "proj" not in name}
    return tensors | {"cuts": torch.tensor(list(accumulate(CALLS)))}


def gated_delta_net() -> Tensors:
    # Any, because the module's signature names the multimodal config but it reads the text one.
    config: Any = transformers.Qwen3_5TextConfig(
        hidden_size=HIDDEN,
        num_hidden_layers=1,
        layer_types=["linear_attention"],
        linear_num_value_heads=HEADS,
        linear_num_key_heads=2,
        linear_key_head_dim=8,
        linear_value_head_dim=12,
    )
    inputs = {"x": "in_proj_qkv", "z": "in_proj_z", "a": "in_proj_a", "b": "in_proj_b"}
    tensors = trace(qwen.Qwen3_5GatedDeltaNet(config, 0), config, list(inputs.values()))
    for ours, theirs in inputs.items():
        tensors[ours] = tensors.pop(theirs)
    return tensors | {"states": tensors["states"].mT}


def mamba2() -> Tensors:
    config = transformers.NemotronHConfig(
        hidden_size=HIDDEN,
        layers_block_type=["linear_attention"],
        mamba_num_heads=HEADS,
        n_groups=3,
        ssm_state_size=8,
        mamba_head_dim=12,
        chunk_size=8,
        time_step_min=0.0,  # The mixer uses it as a floor; serving engines do not.
    )
    mixer = NemotronHMamba2Mixer(config, 0)
    tensors = trace(mixer, config, ["in_proj"])
    widths = [mixer.intermediate_size, mixer.conv_dim, HEADS]
    z, x, dt = torch.split(tensors.pop("in_proj"), widths, dim=-1)
    return tensors | {"z": z, "x": x, "a": dt}


def main() -> None:
    directory = Path(__file__).parent / "fixtures"
    directory.mkdir(exist_ok=True)
    # One entry, because safetensors writes several in an order that changes from run to run.
    versions = {"versions": f"transformers {transformers.__version__}, torch {torch.__version__}"}
    for make in (delta_rule, gated_delta_net, mamba2):
        torch.manual_seed(0)
        with torch.no_grad():
            tensors = {name: value.contiguous().clone() for name, value in make().items()}
        save_file(tensors, directory / f"{make.__name__}.safetensors", versions)


if __name__ == "__main__":
    main()

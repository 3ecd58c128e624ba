"""What the functions with other libraries' signatures share."""

import torch

from . import torch as _registered  # noqa: F401


def refuse(**unsupported: object) -> None:
    for name, value in unsupported.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"samebits does not take {name}")


def refuse_gradients(*tensors: torch.Tensor | None) -> None:
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors):
        raise NotImplementedError("samebits has no backward pass: use torch.no_grad()")


def rows_of(
    batch: torch.Tensor, cu_seqlens: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The offsets of a [batch, tokens, ...] tensor's rows, and the slots 0, 1, 2 and so on."""
    rows, tokens = batch.shape[:2]
    if cu_seqlens is not None and rows != 1:
        raise ValueError(f"the batch size is {rows}; allowed: 1, with cu_seqlens")
    if cu_seqlens is not None:
        rows = len(cu_seqlens) - 1
    numbers = torch.arange(rows + 1, dtype=torch.int32, device=batch.device)
    if cu_seqlens is not None:
        return cu_seqlens, numbers[:-1]
    return numbers if tokens == 1 else numbers * tokens, numbers[:-1]


def all_prefill(slots: torch.Tensor) -> torch.Tensor:
    """A prompt's last piece may be one token, which would pass for a decode."""
    return torch.ones_like(slots, dtype=torch.bool)


def pool_of(
    initial: torch.Tensor | None, shape: tuple[int, ...], like: torch.Tensor
) -> torch.Tensor:
    """A dense fp32 copy, since the kernels write in place."""
    if initial is None:
        return like.new_zeros(shape, dtype=torch.float32)
    if initial.shape != shape:
        raise ValueError(
            f"the initial state is {tuple(initial.shape)} as [rows, heads, V, K]; allowed: {shape}"
        )
    return like.new_empty(shape, dtype=torch.float32).copy_(initial)

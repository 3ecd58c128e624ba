"""A correct chunked GDN that rounds as tensor-core kernels do: every product's operands to bf16."""

from itertools import pairwise

import ml_dtypes
import numpy as np

CONTRACT = {
    "states": "gathered",
    "gates": "prepared",
    "roundings": {"prefill": "bf16", "decode": "bf16", "chunk": 64},
    "shapes": [{"heads": 1, "value_dim": 16, "key_dim": 64}, {"heads": 2, "value_dim": 64}],
    "properties": ["accuracy", "split"],
}


def bf16(x):
    return x.astype(ml_dtypes.bfloat16).astype("f4")


def chunk(q, k, v, g, beta, s):
    sums = g.cumsum()
    decays = np.tril(np.exp(np.minimum(sums[:, None] - sums, 0)))
    lower = np.tril(beta[:, None] * (k @ k.T) * decays, -1)
    inverse = np.eye(len(g), dtype="f4")
    for row in range(len(g)):
        inverse[row] -= lower[row, :row] @ inverse[:row]
    w = bf16(bf16(inverse) @ bf16(k * (beta * np.exp(sums))[:, None]))
    u = bf16(bf16(inverse) @ bf16(v * beta[:, None])) - w @ bf16(s).T
    out = np.exp(sums)[:, None] * (q @ bf16(s).T) + bf16((q @ k.T) * decays) @ bf16(u)
    s[...] = s * np.exp(sums[-1]) + bf16(u * np.exp(sums[-1] - sums)[:, None]).T @ k
    return out * k.shape[-1] ** -0.5


def gdn(q, k, v, g, beta, state, offsets):
    q, k, out = (x.astype("f4") for x in (q, k, v))
    q, k = (bf16(x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6)) for x in (q, k))
    for row, (begin, end) in enumerate(pairwise(offsets)):
        for head in range(v.shape[1]):
            for first in range(begin, end, 64):
                own = slice(first, min(first + 64, end))
                rest = (x[own, head] for x in (out, g, beta))
                out[own, head] = chunk(q[own, 0], k[own, 0], *rest, state[row, head])
    return out, state

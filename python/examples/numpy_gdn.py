"""A plain Gated DeltaNet in NumPy: the shortest whole target."""

from itertools import pairwise
from typing import Any

import numpy as np

CONTRACT = {
    "states": "gathered",
    "gates": "prepared",
    "properties": ["accuracy", "frame", "poison", "repeat", "alone", "split"],
}


def gdn(q: Any, k: Any, v: Any, g: Any, beta: Any, state: Any, offsets: Any) -> tuple[Any, Any]:
    q, k = (np.repeat(x.astype("f4"), v.shape[1] // k.shape[1], axis=1) for x in (q, k))
    q, k = (x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6) for x in (q, k))
    q = q * k.shape[-1] ** -0.5
    out = v.astype("f4")
    for s, (begin, end) in zip(state, pairwise(offsets), strict=True):
        for t in range(begin, end):
            s *= np.exp(g[t])[:, None, None]
            u = beta[t][:, None] * (out[t] - (s * k[t][:, None]).sum(-1))
            s += u[:, :, None] * k[t][:, None]
            out[t] = (s * q[t][:, None]).sum(-1)
    return out, state

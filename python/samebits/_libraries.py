"""What DLPack does not say about an array's library. `_core` calls these."""

import sys
from typing import Any


def _library_of(array: Any) -> Any:
    names = (cls.__module__.partition(".")[0] for cls in type(array).__mro__)
    return next((sys.modules[name] for name in names if name in ("torch", "cupy", "numpy")), None)


def bfloat16_bits(array: Any) -> Any:
    return array.view("uint16") if str(getattr(array, "dtype", "")) == "bfloat16" else None


def unsynchronised(array: Any) -> Any:
    """The call goes on the library's own stream. Ordering another after it would end a capture."""
    if _library_of(array) is None:
        return array
    plain = array.detach() if hasattr(array, "detach") else array
    return plain.__dlpack__(stream=-1) if getattr(array, "is_cuda", True) else plain


def current_stream(array: Any) -> int:
    library = _library_of(array)
    if library is None:
        # `__dlpack__` has ordered the default stream after the array's producer.
        return 0
    if library.__name__ == "torch":
        return int(library.cuda.current_stream(array.device).cuda_stream)
    return int(library.cuda.get_current_stream(array.device.id).ptr)


def bytes_beside(array: Any, count: int) -> Any:
    if hasattr(array, "new_empty"):
        return array.new_empty(count, dtype=sys.modules["torch"].uint8)
    library = _library_of(array)
    if library is None:
        raise ValueError(f"workspace is missing; allowed: an array of {count} bytes or more")
    return library.empty_like(array, dtype="uint8", shape=count)

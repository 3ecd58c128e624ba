import enum
from typing import Any

class Home:
    def __init__(self, folder: str) -> None: ...

class Kind(enum.Enum):
    Input = 0
    Output = 1
    Option = 2
    Stream = 3
    Workspace = 4

class Operator:
    def __init__(
        self,
        home: Home,
        op: str,
        names: list[str],
        kinds: list[Kind],
        required: int,
        positional: int,
    ) -> None: ...
    def __call__(self, *args: Any, **keywords: Any) -> None: ...
    def save(self, path: bytes, /, *args: Any, **keywords: Any) -> None: ...

def log_words(heads: int, groups: int, value_dim: int, key_dim: int) -> int: ...

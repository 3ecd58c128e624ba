"""The samebits program, from Python."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from . import _core
from ._binding import HOME

_PROGRAM = HOME / "samebits"


def _environment() -> dict[str, str]:
    return {"SAMEBITS_PYTHON": sys.executable} | dict(os.environ)


def main() -> NoReturn:
    """Becomes the program, so that signals reach it."""
    name = sys.argv[0] if not sys.argv[0].endswith(".py") else "samebits"
    os.execve(_PROGRAM, [name, *sys.argv[1:]], _environment())


def check(target: str | os.PathLike[str], **options: Any) -> str:
    """Runs `samebits check` with these options, and returns its report.

    A finding is an AssertionError that holds the report. If nothing could be checked, that is a
    ValueError for bad input, and else a RuntimeError.
    """
    __tracebackhide__ = True
    command = ["samebits", "check", f"--target={os.fspath(target)}"]
    for name, value in options.items():
        if value is None or value is False:
            continue
        text = ",".join(value) if isinstance(value, list | tuple) else value
        command.append("--" + name.replace("_", "-") + ("" if value is True else f"={text}"))
    done = subprocess.run(
        command,
        executable=_PROGRAM,
        env=_environment(),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode == 0:
        return done.stdout
    error = {1: AssertionError, 2: ValueError}.get(done.returncode, RuntimeError)
    raise error(done.stdout + done.stderr)


def save_case(
    path: str | os.PathLike[str], operator: Callable[..., None], /, *args: Any, **keywords: Any
) -> None:
    """Saves `operator(*args, **keywords)` as a case, with its tensors beside it, and runs nothing.

    Call it before the kernel, which changes the states. It waits for the current stream.
    """
    if not isinstance(operator, _core.Operator):
        raise TypeError("the operator must be one of samebits', such as samebits.gdn")
    operator.save(os.fsencode(path), *args, **keywords)

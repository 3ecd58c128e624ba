"""A time counts only for a call that does the same job."""

from .contest import OURS, Round


def disagreements(fresh: Round) -> dict[str, float]:
    """Makes each call once, and returns the peers that are too far from us, with how far."""
    answers = {name: fresh.answer(call()[0]).float() for name, call in fresh.calls.items()}
    ours = answers.pop(OURS)
    distances = {name: float((it - ours).norm() / ours.norm()) for name, it in answers.items()}
    return {name: it for name, it in distances.items() if not it <= fresh.tolerance}

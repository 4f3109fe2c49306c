"""Turning the progress of an inspection or a clean-up into an action's verdict."""

from tsworkers.plugins import ActionResult, Progress, Verdict


def verdict(progress: Progress, success: ActionResult, fault: str = "") -> Verdict:
    if progress.offenders:
        return Verdict(ActionResult.FAILED, f"{fault}: {'; '.join(progress.offenders[:5])}")
    if progress.resume is not None:
        return Verdict(ActionResult.PENDING, "under way", state=progress.resume)
    return Verdict(success)

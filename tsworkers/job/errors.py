"""How a part of the wrapper fails a job."""


class JobFailed(Exception):
    """The message is the parcel's reason. Failures with one cause should have one message."""

"""When to take snapshots, where the user has not said."""


def is_snapshot_step(step: int, interval: int) -> bool:
    """Every multiple of `interval`, and more at the start, where a model changes fastest.

    The interval is halved until it is at most an eighth of the steps so far. With an interval of
    64 that gives 0, 1, ..., 16, 18, ..., 32, 36, ..., about 8·log₂(interval) more snapshots. The
    answer depends on the step alone, so a resumed run gets the same snapshots as an unbroken one.
    """
    parts = 1
    while parts < interval and 8 * interval > step * parts:
        parts *= 2
    return step * parts % interval < parts

"""The clock behind ``time_budget``."""

import math
import time


class Budget:
    """Seconds of wall time, counted from now. None never runs out."""

    def __init__(self, seconds: float | None) -> None:
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float:
        """Seconds left, which may be infinite or negative."""
        return self._deadline - time.monotonic()

    def spent(self) -> bool:
        """Whether the time is up."""
        return self.left <= 0

    def share(self, fraction: float) -> "Budget":
        """A budget of that fraction of what is left."""
        return Budget(self.left * fraction)

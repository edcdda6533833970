"""The horizon weighs the blends by how far after training a row lies, and so by how stale its key's history is.

The blend for the next period has learned from fresh histories, and the blend for later rows from stale ones. Between
the two, their answers are mixed. Beyond the stalest history that training could test, a known key fades into a
stranger.
"""

from dataclasses import dataclass

import numpy as np

from kdeclf.numerics.arrays import Floats, is_number


@dataclass(frozen=True)
class Horizon:
    """This says how soon histories go stale.

    Every field but `end` is a length of time after it, in the clock's unit of time.
    """

    end: float
    """This is the end of the last period that training had in full, plus the gap."""
    fresh: float
    """A row up to this far ahead is wholly of the next period."""
    stale: float
    """This is how stale the later blend's histories typically were.

    From here on, the next period's blend has no weight.
    """
    furthest: float
    """This is how stale the stalest of them were. From here on, a known key fades into a stranger."""

    def weights(self, times: Floats) -> tuple[Floats, Floats]:
        """Return two weights for each time: that of the next period's blend, and that of the blend for strangers."""
        ahead = np.nan_to_num(times - self.end).clip(self.fresh)
        of_next = 1 - np.log(ahead / self.fresh) / np.log(self.stale / self.fresh)
        return of_next.clip(0) * np.isfinite(times), (1 - self.furthest / ahead).clip(0)

    def is_valid(self) -> bool:
        lengths = all(is_number(each, 1e-30, 1e101) for each in (self.fresh, self.stale, self.furthest))
        return lengths and is_number(self.end, -1e101, 1e101) and self.fresh < self.stale <= self.furthest

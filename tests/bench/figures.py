"""One measurement, with its target."""

from typing import NamedTuple


class Figure(NamedTuple):
    """Less is better, in every unit."""

    name: str
    value: float
    unit: str = "ms"
    target: float | None = None
    peer: float | None = None
    """Upstream's figure for the same work, in the same run."""
    cpu: float | None = None
    """Milliseconds, which a busy machine changes less than `value`."""
    flat: bool = False
    """Work on one element, which must not grow with the number of tasks."""
    side_by_side: bool = False
    """Timed in turn with the same work at the other sizes."""

    @property
    def missed(self):
        return self.target is not None and self.value > self.target

    @property
    def verdict(self):
        return "" if self.target is None else "MISSED" if self.missed else "met"

    def beside(self, peer, factor=None, recorded=None):
        """With upstream's figure, and the target of being `factor` times as good.

        `recorded` is an earlier figure of upstream's. It sets the target when there is no peer.
        Where none was recorded, at that size, there is no target.
        """
        target = (peer or recorded) / factor if recorded else self.target
        return self._replace(peer=peer, target=target)

"""Share a worker's memory for request bodies between tenants."""

from collections import Counter

from service.errors import OverloadedError

TOTAL_BYTES = 160 * 2**20
"""For all the bodies that one worker is receiving or has queued."""
SHARE_FACTOR = 4
"""A tenant may hold this many times what remains free. Alone, that is one body of the maximum size."""


class UploadBudget:
    """Dynamic thresholds (Choudhury and Hahne 1998): whatever a tenant holds, some memory remains for the others."""

    def __init__(self) -> None:
        self.free_bytes = TOTAL_BYTES
        self._held_bytes = Counter[str]()

    def has_room(self, tenant: str, size: int) -> bool:
        """Return True if `tenant` may hold `size` more bytes."""
        return self._held_bytes[tenant] + size <= SHARE_FACTOR * (self.free_bytes - size)

    def acquire(self, tenant: str, size: int) -> None:
        """Count `size` bytes against `tenant`. Raises `OverloadedError` if they exceed its share."""
        if not self.has_room(tenant, size):
            raise OverloadedError
        self.release(tenant, -size)

    def release(self, tenant: str, size: int) -> None:
        self.free_bytes += size
        self._held_bytes[tenant] -= size

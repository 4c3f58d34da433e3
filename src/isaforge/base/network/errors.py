"""The ways in which a request fails."""

from isaforge.base.errors import IsaforgeError


class RefusedError(IsaforgeError):
    """A request that is no use to repeat."""


class NotFoundError(RefusedError):
    """There is nothing at an address."""


class ForbiddenError(NotFoundError):
    """HTTP 403, which S3 and servers like it also answer for a file that they lack."""


class TransferError(IsaforgeError):
    """A body that came cut off or damaged. The session itself tries again after other faults."""

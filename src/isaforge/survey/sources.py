"""What a survey reads: a conda channel or a wheel index, in a folder or on a server."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, Protocol

from isaforge.base.download import local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.network.session import Session
from isaforge.survey.conda_channel import CondaChannel
from isaforge.survey.published import Published, Selection
from isaforge.survey.store import Store
from isaforge.survey.wheel_index import WheelIndex


class Source(Protocol):
    kind: Literal["conda", "wheel"]
    label: str
    """Its address, safe to show."""
    new_session: Callable[[], Session]
    """Makes the session to download with, in any process."""

    def files(self, selection: Selection) -> Iterator[Published]:
        """The selected files, in any order."""


def open_source(address: str, store: Store) -> Source:
    """Tell a channel from a wheel index by whether it has conda's platforms."""
    if not address:
        raise IsaforgeError("the source is empty", "give a folder or a URL; this folder is `.`")
    folder = local_path(address)
    # A channel's bare name is not looked up: a mistyped folder would start on a public channel.
    if folder and not folder.is_dir():
        raise IsaforgeError(
            f"{folder} is not a folder",
            "for one file, use `isaforge audit`"
            if folder.exists()
            else "give the folder or the full URL of a conda channel or a wheel index",
        )
    channel, index = CondaChannel(address, store), WheelIndex(address, store)
    try:
        return channel if channel.exists() else index
    except IsaforgeError:
        # Asked for a file that they lack, some servers refuse, or answer with a page.
        if folder is None and index.lists_projects():
            return index
        raise

"""Who may put this server's pages in a frame, as a notebook's cell does: only those who know its frame key.

With the key, every page is also served under `/framed/<key>`. That is a sub-path like a proxy's, so links and redirects
stay within it. A server has no key unless its operator sets one, or someone who can write to its data folder makes one.
"""

import re
import secrets

from ..settings import Settings
from ..storage.folder_lock import frame_key_in

_FRAMED = re.compile(r"/framed/([\w-]+)(?=/|$)", re.ASCII)


def framed_path(key: str) -> str:
    return f"/framed/{key}"


def without_frame_key(path: str) -> str:
    """Return the path as it may be given to others."""
    return _FRAMED.sub("", path, count=1)


def granted_prefix(path: str, settings: Settings) -> str:
    """Return the `/framed/<key>` that `path` begins with, if that is a key of this server. Otherwise return ""."""
    if not (match := _FRAMED.match(path)):
        return ""
    keys = filter(None, (settings.frame_key, frame_key_in(settings.data)))
    return match[0] if any(secrets.compare_digest(match[1], key) for key in keys) else ""

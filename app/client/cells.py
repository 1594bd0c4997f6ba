"""A server's page inside a notebook's cell."""

from html import escape
from urllib.parse import urlsplit

from ..http.framing import framed_path
from ..settings import Settings
from ..storage.folder_lock import frame_key_in, make_frame_key, served_at
from .connection import Connection

_LINK = '<a href="{url}" target="_blank" rel="noreferrer">Open it in a tab of its own</a>.'
_FRAME = (
    '<iframe src="{source}" title="rholab" width="100%" height="{height}" allow="fullscreen; clipboard-write" '
    'style="border: 1px solid #8885; box-sizing: border-box"></iframe>'
)
_IF_EMPTY = "If the frame is empty, run the cell again"
_IF_REMOTE = ", and if the kernel is on another machine, forward its port {port} to yours"
_NOT_FRAMED = "This server lets a cell show its pages only if it and the kernel have the same RHOLAB_FRAME_KEY."


def show_in_cell(connection: Connection, url: str, height: int) -> None:
    """Display the page at `url` in a frame or, if its server does not allow that, only a link to it."""
    from IPython.display import publish_display_data

    frame, note = "", _NOT_FRAMED
    if framed := _framed_address(connection):
        frame = _FRAME.format(source=escape(framed + url.removeprefix(connection.address)), height=int(height))
        note = f"{_IF_EMPTY}{_IF_REMOTE.format(port=urlsplit(url).port) if connection.is_local else ''}."
    html = f"{frame}<p><small>{_LINK.format(url=escape(url))} {note}</small></p>"
    publish_display_data({"text/html": html, "text/plain": url})  # type: ignore[no-untyped-call]


def _framed_address(connection: Connection) -> str | None:
    """The address under which the server's pages may be framed, if this user has a key to it."""
    settings = Settings()
    key, own = settings.frame_key, served_at(settings.data)
    if own and connection.is_local and urlsplit(own).port == urlsplit(connection.address).port:
        make_frame_key(settings.data)
        key = frame_key_in(settings.data)
    framed = key and connection.address + framed_path(key)
    return framed if framed and Connection(framed).is_up() else None

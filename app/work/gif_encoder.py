"""A script that turns SVG pictures into the frames of a GIF. It imports nothing of rholab, so that it starts quickly.

Its argument is a folder of fonts. It reads pickled requests, which hold the other arguments of `_frame`, and answers
each with the pickled bytes of that frame.
"""

import io
import os
import pickle
import sys
from contextlib import suppress

import resvg_py
from PIL import GifImagePlugin, Image


def _frame(fonts: str, svg: str, milliseconds: int, is_first: bool) -> bytes:
    """Each frame is whole and has its own colours, so frames from several processes can simply be joined."""
    png = resvg_py.svg_to_bytes(svg, skip_system_fonts=True, font_dirs=[fonts])
    # The quicker octree would turn a white background slightly grey.
    image = Image.open(io.BytesIO(png)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    # Some versions of PowerPoint play only a GIF that loops and has no transparency.
    header = GifImagePlugin.getheader(image, info={"loop": 0})[0] if is_first else []
    return b"".join(header + GifImagePlugin.getdata(image, duration=milliseconds, include_color_table=True))


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)  # The encoders can fill every core, and the server's replies come first.
    with suppress(EOFError):
        while True:
            pickle.dump(_frame(sys.argv[1], *pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()

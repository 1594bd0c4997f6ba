"""Make an animated GIF without holding up other requests.

The SVG renderer keeps the GIL for a whole frame, so it works in a process of its own. The format is GIF because
all slide programs play it: Google Slides takes no video from a file, and no SVG.
"""

import pickle
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rlengine.pauses import pause

from ..errors import Full
from .workers import go_on_as_slow_work

_ENCODER = Path(__file__).with_name("gif_encoder.py")


def animated_gif(slides: Iterable[bytes], durations: list[int], fonts: Path) -> bytes:
    """Return a GIF that loops, and shows each SVG of `slides` for its duration in milliseconds."""
    go_on_as_slow_work()  # The other process's time is not measured, and only a few may run at once.
    command = [sys.executable, "-P", str(_ENCODER), str(fonts), *map(str, durations)]
    with suppress(OSError), subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        assert process.stdout
        try:
            for slide in slides:
                pickle.dump(slide.decode(), process.stdin)
                process.stdin.flush()
                process.stdout.read(1)
                pause()
            gif = process.stdout.read()
            if process.wait() == 0:
                return gif
        finally:
            process.kill()
    raise Full("server", "the process that draws the animation ended early, probably for lack of memory")

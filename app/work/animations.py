"""Make an animated GIF without holding up other requests.

The SVG renderer keeps the GIL for a whole frame, so it works in other processes. The format is GIF because
all slide programs play it: Google Slides takes no video from a file, and no SVG.
"""

import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from rlengine.pauses import pause

from ..errors import Full
from .workers import go_on_as_slow_work

_ENCODER = Path(__file__).with_name("gif_encoder.py")
_ENCODERS = 2
_END_OF_GIF = b";"


def animated_gif(slides: Iterable[bytes], durations: list[int], fonts: Path) -> bytes:
    """Return a GIF that loops, and shows each SVG of `slides` for its duration in milliseconds."""
    go_on_as_slow_work()  # The other processes' time is not measured, and only a few may run at once.
    with suppress(OSError, EOFError, pickle.UnpicklingError), ExitStack() as stack:
        encoders, frames = [stack.enter_context(_encoder(fonts)) for _ in range(_ENCODERS)], []
        for number, (slide, duration) in enumerate(zip(slides, durations, strict=True)):
            requests, replies = encoders[number % _ENCODERS]
            if number >= _ENCODERS:
                frames.append(pickle.load(replies))
            pickle.dump((slide.decode(), duration, number == 0), requests)
            requests.flush()
            pause()
        frames += [pickle.load(encoders[number % _ENCODERS][1]) for number in range(len(frames), len(durations))]
        return b"".join([*frames, _END_OF_GIF])
    raise Full("server", "a process that draws the animation ended early, probably for lack of memory")


@contextmanager
def _encoder(fonts: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Start an encoder, and yield the pipes for its requests and its replies."""
    command = [sys.executable, "-P", str(_ENCODER), str(fonts)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        assert process.stdout
        try:
            yield process.stdin, process.stdout
        finally:
            process.kill()

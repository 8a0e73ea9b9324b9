"""Small decoded frames to large ones. Converting each by itself costs three times as much."""

from collections.abc import Callable, Generator, Iterable, Iterator

import av

from earmark.audio.timeline import Item

# None ends each stretch of one rate, layout and sample format.
Items = Generator[Item | None, None, None]


def gathered(items: Iterable[Item], size_of: Callable[[av.AudioFrame], int]) -> Items:
    """Frames of the size that `size_of` names for their kind, and the silences between them.

    The last frame of a stretch may be shorter.
    """
    fifo, size = av.AudioFifo(), 0
    for item in items:
        if isinstance(item, float):
            yield from _rest(fifo, size)
            fifo, size = av.AudioFifo(), 0
            yield item
            continue
        item.pts = None
        try:
            fifo.write(item)
        except ValueError:  # another kind
            yield from _rest(fifo, size)
            fifo, size = av.AudioFifo(), 0
            fifo.write(item)
        if fifo.samples >= size:
            size = size or size_of(item)
            yield from fifo.read_many(size)
    yield from _rest(fifo, size)


def _rest(fifo: av.AudioFifo, size: int) -> Iterator[av.AudioFrame | None]:
    if size:
        yield from fifo.read_many(size, partial=True)
        yield None

"""The chains, each written once in terms of a contender's own primitives.

A contender's `xp` has `flip(x, axes)`, `permute(x, perm)`, `roll(x, shift, axes)`, `stack(xs)`,
`take(x, indices)`, `mirror(x, lengths)` and `reshape(x, shape)`, and its tensors take slices.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_RANDOM = np.random.default_rng(1)
CORNERS = _RANDOM.integers(0, 33, (32, 2)).tolist()
FLIPS = (_RANDOM.random(32) < 0.5).tolist()
COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGTacgt", b"TGCAtgca"), np.uint8).copy()


def crop_mirror_planes(xp: Any, x: Any) -> Any:
    return xp.permute(xp.flip(x[:, 16:240, 16:240], (2, 3)), (0, 3, 1, 2))


def swin_windows(xp: Any, x: Any) -> Any:
    batch, height, width, channels = x.shape
    shifted = xp.roll(x, (-3, -3), (1, 2))
    windows = xp.reshape(shifted, (batch, height // 7, 7, width // 7, 7, channels))
    return xp.permute(windows, (0, 1, 3, 2, 4, 5))


def embed_reversed(xp: Any, table: Any, ids: Any, lengths: Any) -> Any:
    return xp.permute(xp.mirror(xp.take(table, ids), lengths), (1, 0, 2))


def embed_reversed_ids_first(xp: Any, table: Any, ids: Any, lengths: Any) -> Any:
    return xp.take(table, xp.permute(xp.mirror(ids, lengths), (1, 0)))


def crop_each(xp: Any, x: Any) -> Any:
    crops = [x[i, top : top + 224, left : left + 224] for i, (top, left) in enumerate(CORNERS)]
    pairs = zip(crops, FLIPS, strict=True)
    return xp.stack([xp.flip(crop, (1,)) if flip else crop for crop, flip in pairs])


def reverse_complement(xp: Any, reads: Any, lengths: Any, complement: Any) -> Any:
    return xp.take(complement, xp.mirror(reads, lengths))


def loader(xp: Any, image: Any, top: int, left: int, flip: bool) -> Any:
    crop = image[top : top + 224, left : left + 224]
    return xp.permute(xp.flip(crop, (1,)) if flip else crop, (2, 0, 1))


def loader_arguments(image: Any) -> list[tuple[Any, int, int, bool]]:
    """A thousand calls, each with an image size, a crop and a flip of its own."""
    random = np.random.default_rng(2)
    calls = []
    for _ in range(1000):
        height, width = (
            int(random.integers(extent // 3 * 2, extent + 1)) for extent in image.shape[:2]
        )
        own = image.reshape(-1)[: height * width * 3].reshape(height, width, 3)
        top, left = (int(random.integers(extent - 223)) for extent in (height, width))
        calls.append((own, top, left, bool(random.integers(2))))
    return calls


def forms_of(function: str) -> list[Callable[..., Any]]:
    """The chain as it reads, and then any form that a peer's user might rewrite it into."""
    return [
        chain
        for name, chain in globals().items()
        if name.startswith(function) and not name.endswith("arguments")
    ]

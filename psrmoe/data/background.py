"""A user's own recordings of background noise."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from psrmoe import edge
from psrmoe.base.errors import InputError
from psrmoe.data import sources
from psrmoe.physics.samples import between, dropouts

_MOST_PIECES = 32
_PIECE = 1 << 16  # Samples, or else two windows. The pieces become part of a compiled program.


@dataclasses.dataclass(frozen=True)
class Background:
    digest: str
    pieces: np.ndarray = dataclasses.field(compare=False)  # [pieces, samples]

    @staticmethod
    def read(paths: Sequence[str], rate_hz: float, window: int) -> "Background | None":
        """Pieces from all over the recordings, at the model's rate. None if there are no paths."""
        stretches = []
        for source in sources.find([Path(path).expanduser() for path in paths], None, None, None):
            recording = source.read()
            if recording.rate_hz < 0.8 * rate_hz:
                raise InputError(
                    f"The background {source.path} is sampled at {recording.rate_hz:g} Hz, so it "
                    f"cannot cover recordings at {rate_hz:g} Hz."
                )
            x, least = recording.samples, 2 * window * recording.rate_hz / rate_hz
            if not (live := [x[a:b] for a, b in between(dropouts(x), len(x)) if b - a >= least]):
                raise InputError(
                    f"The background {source.path} needs {2 * window / rate_hz:.3g} s of "
                    "vibration in a row, which is two windows."
                )
            stretches += [edge.resample(piece, recording.rate_hz, rate_hz) for piece in live]
        if not stretches:
            return None
        size = min(max(_PIECE, 2 * window), *map(len, stretches))
        pieces = [x[i : i + size] for x in stretches for i in range(0, len(x) - size + 1, size)]
        count = min(len(pieces), _MOST_PIECES)
        kept = np.stack([pieces[i] for i in np.linspace(0, len(pieces) - 1, count).astype(int)])
        return Background(hashlib.sha256(kept.tobytes()).hexdigest()[:16], kept)

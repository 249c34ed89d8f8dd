"""WAV, FLAC and their kin, through libsndfile."""

import re
from pathlib import Path

from psrmoe.base.errors import InputError
from psrmoe.reading.columns import Column
from psrmoe.reading.guards import parsing, require_size

# A recorder that streams leaves one of these in a WAV file's header, for a length it cannot know.
_UNKNOWN_LENGTHS = range(0x7FFF_F000, 0x8000_0001), range(0xFFFF_F000, 0x1_0000_0000)


def _require_whole(log: str, file_size: int) -> None:
    """libsndfile reads what there is of a truncated file, and says so only in its log."""
    claims = re.findall(r"(?:data|SSND|riff|Riff size) *: (\d+) \(should be (\d+)\)", log)
    for stated, present in ((int(a), int(b)) for a, b in claims):
        # Some recorders count the header in with the samples.
        if present < stated != file_size and not any(stated in r for r in _UNKNOWN_LENGTHS):
            raise InputError(f"it is truncated: it has {present:,} of {stated:,} bytes")


def read(path: Path) -> list[Column]:
    import soundfile

    with parsing("a sound file"), path.open("rb") as raw, soundfile.SoundFile(raw) as file:
        _require_whole(file.extra_info, path.stat().st_size)
        wide = file.subtype in ("PCM_32", "DOUBLE")  # These can hold more than float32 does.
        require_size([(file.frames, file.channels)], itemsize=8 if wide else 4)
        samples = file.read(dtype="float64" if wide else "float32", always_2d=True)
        if len(samples) < file.frames:
            raise ValueError(f"it has {len(samples):,} of {file.frames:,} samples")
        return [Column((), channel, rates_hz=(file.samplerate,)) for channel in samples.T]

"""A TFDS builder for any public data set, which keeps it prepared in the cache."""

import functools
import os
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from psrmoe.base.errors import DamagedError, InputError
from psrmoe.data import download
from psrmoe.data.dataset import Example
from psrmoe.data.public import Published

_TEXT = ("name", "label", "bearing", "condition")


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """Skip TFDS's look-up in Google's bucket, which does not hold these data sets."""


class _Recordings(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.1.0")
    SOURCE: Published

    def __init__(self, *, config: str | None = None, data_dir: str | os.PathLike[str]) -> None:
        # TFDS's usual format, ArrayRecord, has no build for Windows.
        super().__init__(config=config, data_dir=data_dir, file_format="parquet")

    def _info(self) -> tfds.core.DatasetInfo:
        samples = tfds.features.Tensor(
            shape=(None,), dtype=np.float32, encoding=tfds.features.Encoding.BYTES
        )
        features = {name: tfds.features.Text() for name in _TEXT}
        return _LocalInfo(
            builder=self,
            description=self.SOURCE.description,
            features=tfds.features.FeaturesDict({**features, "rpm": np.int32, "samples": samples}),
            metadata=tfds.core.MetadataDict(rate_hz=self.SOURCE.rate_hz),
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator]:
        return {"recordings": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[str, dict[str, Any]]]:
        part, notes = self.builder_config.name, list[str]()
        paths = download.fetch(self.SOURCE.files(part))
        checksums = {}
        for e in self.SOURCE.examples(part, paths, notes):
            checksums[e.name] = _checksum(e)
            yield e.name, {name: getattr(e, name) for name in (*_TEXT, "rpm", "samples")}
        if not checksums:
            raise InputError("\n  ".join([f"No recording can be read for {part}.", *notes]))
        self.info.metadata.update(notes=notes, checksums=checksums)

    def prepare(self) -> None:
        """`download_and_prepare`, from the data set's own source only."""
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        self.download_and_prepare(download_dir=self.data_dir_root, download_config=config)

    def examples(self) -> list[Example]:
        """The prepared recordings, in no set order."""
        examples = []
        for record in self.as_data_source(split="recordings"):
            name, label, bearing, condition = (_decoded(record[key]) for key in _TEXT)
            facts = bearing, condition, int(record["rpm"])
            examples.append(Example(name, record["samples"], label, name, *facts))
        if {e.name: _checksum(e) for e in examples} != self.info.metadata["checksums"]:
            raise DamagedError(f"{self.data_dir} is damaged. Delete it.")
        return examples


def _checksum(e: Example) -> int:
    return zlib.crc32(
        e.samples.tobytes(), zlib.crc32(f"{e.label} {e.bearing} {e.condition} {e.rpm}".encode())
    )


def _decoded(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else value


@functools.cache
def builder_class(source: Published) -> Any:
    """A builder with one config for each part."""
    configs = [tfds.core.BuilderConfig(name=part) for part in source.parts]
    members = {"SOURCE": source, "BUILDER_CONFIGS": configs, "__module__": __name__}
    return type(source.name.capitalize(), (_Recordings,), members)

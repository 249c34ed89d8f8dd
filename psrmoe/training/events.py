"""A run's losses and accuracies, for TensorBoard."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from psrmoe.training import arrays


class Events:
    """It writes at once. On a full disk, the usual writer's thread dies and its queue blocks."""

    def __init__(self, folder: Path | None, resumed_from_step: int) -> None:
        self._writer, self._folder = None, folder
        if folder and jax.process_index() == 0:
            from tensorboard.summary.writer.record_writer import RecordWriter

            folder.mkdir(parents=True, exist_ok=True)
            self._writer = RecordWriter(
                (folder / f"events.out.tfevents.{time.time():.6f}").open("xb")
            )
        self._write(file_version="brain.Event:2")
        # This hides the events that a killed run wrote after its last checkpoint.
        self._write(step=resumed_from_step + 1, session_log={"status": "START"})

    def _write(self, **fields: Any) -> None:
        if self._writer:
            from tensorboard.compat.proto import event_pb2

            try:
                self._writer.write(
                    event_pb2.Event(wall_time=time.time(), **fields).SerializeToString()
                )
                self._writer.flush()
            except OSError as error:
                raise arrays.unwritable(self._folder, error) from None

    def add(self, prefix: str, means: Mapping[str, float], step: int) -> None:
        values = [{"tag": f"{prefix}/{name}", "simple_value": x} for name, x in means.items()]
        self._write(step=step, summary={"value": values})

    def close(self) -> None:
        if self._writer:
            with contextlib.suppress(OSError):  # What is left to flush has been reported already.
                self._writer.close()

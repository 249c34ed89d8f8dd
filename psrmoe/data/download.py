"""Find the files of a public data set in `PSRMOE_DATA`, or download them to the cache."""

import contextlib
import contextvars
import dataclasses
import logging
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from psrmoe.base import cache
from psrmoe.base.errors import InputError
from psrmoe.data.dataset import file_hash

log = logging.getLogger(__name__)

ATTEMPTS = 4
_TIMEOUT_S = (4, 60)  # to connect, and between bytes
_TRY_AGAIN = (408, 429)  # And every error of the server's own
_BUSY_WAIT_S, _LONGEST_WAIT_S = 5, 120
_may_download = contextvars.ContextVar("may_download", default=True)


@contextlib.contextmanager
def offline() -> Iterator[None]:
    """In this block, a missing file is an error."""
    before = _may_download.set(False)
    try:
        yield
    finally:
        _may_download.reset(before)


@dataclasses.dataclass(frozen=True)
class RemoteFile:
    folder: str
    name: str
    urls: tuple[str, ...]  # Mirrors, tried in turn
    known_hash: str  # As "algorithm:hex"
    megabytes: float  # Roughly

    @property
    def cached(self) -> Path:
        return cache.cache_dir() / "downloads" / self.folder / self.name

    def matches(self, path: Path) -> bool:
        algorithm, known = self.known_hash.split(":")
        return file_hash(path, algorithm) == known

    def find(self) -> Path | None:
        """The user's copy, or an archive that they have unpacked, or a sound earlier download."""
        root = os.environ.get("PSRMOE_DATA")
        if root and (folder := Path(root).expanduser() / self.folder).is_dir():
            present = {path.name.casefold(): path for path in folder.iterdir()}
            for name in self.name, self.name.removesuffix(".rar"):
                if name.casefold() in present:
                    return present[name.casefold()]
        return self.cached if self.cached.is_file() and self.matches(self.cached) else None


def _asked_to_wait(response: Any, attempt: int) -> float:
    from urllib3 import exceptions, util

    asked = None
    with contextlib.suppress(exceptions.InvalidHeader):
        asked = util.Retry().get_retry_after(response)
    if asked is None and response.status_code == 429:
        asked = _BUSY_WAIT_S * 2**attempt
    return min(asked or 0, _LONGEST_WAIT_S)


def _download(file: RemoteFile) -> None:
    """Retry a broken or wrong transfer. A host that cannot be reached is given up at once."""
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16, timeout=_TIMEOUT_S)
    cause = ""
    for url in file.urls:
        wait_s = 0.0
        for attempt in range(ATTEMPTS):
            time.sleep(wait_s)
            wait_s = 0.5 * (attempt + 1)
            try:
                pooch.retrieve(
                    url, file.known_hash, file.name, file.cached.parent, None, downloader
                )
                return
            except requests.HTTPError as error:
                status = 0 if error.response is None else error.response.status_code
                cause = f"{url} answers {status}"
                if status < 500 and status not in _TRY_AGAIN:
                    break
                wait_s = max(wait_s, _asked_to_wait(error.response, attempt))
            except requests.RequestException as error:
                # urllib3 gives a reason only when it failed to connect.
                if error.args and hasattr(error.args[0], "reason"):
                    cause = f"{url} cannot be reached"
                    break
                cause = f"the transfer from {url} broke off {attempt + 1} times"
            except ValueError:
                cause = f"what {url} sent had the wrong hash {attempt + 1} times"
    raise InputError(cause)


def fetch(files: Sequence[RemoteFile]) -> dict[str, Path]:
    """The path of each file by its name, after downloading those that are missing."""
    root = os.environ.get("PSRMOE_DATA")
    if root and not Path(root).expanduser().is_dir():
        raise InputError(
            f"PSRMOE_DATA is {root}, which is not a folder. Unset it to download the data, "
            "or use the :demo config, which needs none."
        )
    missing = [file for file in files if file.find() is None]
    if missing and not _may_download.get():
        raise InputError(f"{missing[0].name} has not been downloaded.")
    if missing:
        size = sum(file.megabytes for file in missing)
        log.info(
            f"Downloading {len(missing)} files, about {size:,.0f} MB, to {missing[0].cached.parent}"
        )
    for i, file in enumerate(missing):
        try:
            file.cached.parent.mkdir(parents=True, exist_ok=True)
            # A sweep's shards start together. The first fetches a file, and the others wait for it.
            with filelock.FileLock(file.cached.with_name(f".{file.name}.lock")):
                if file.find() is None:
                    file.cached.unlink(missing_ok=True)
                    _download(file)
        except InputError as error:
            names = ", ".join(f.name for f in missing[i:])
            raise InputError(
                f"Cannot download {file.name}: {error}.\n"
                f"Either set PSRMOE_DATA to a folder whose {file.folder}/ holds {names},\n"
                "or run on the simulated rig, which needs no data: --config=paednet:demo"
            ) from None
    return {file.name: file.find() or file.cached for file in files}

"""The cache of downloads, prepared data and compiled programs."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from psrmoe.base.errors import InputError


def cache_dir() -> Path:
    """Where downloads, prepared data and compiled programs are kept."""
    import platformdirs

    folder = os.environ.get("PSRMOE_CACHE") or platformdirs.user_cache_dir("psrmoe")
    path = Path(folder).expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use {path} as the cache: {error.strerror}. Set PSRMOE_CACHE to a folder."
        ) from None
    return path


def _compilation_settings() -> dict[str, object]:
    import jax

    folder = jax.config.values["jax_compilation_cache_dir"] or str(cache_dir() / "compiled")
    return {
        "jax_compilation_cache_dir": folder,
        "jax_persistent_cache_min_compile_time_secs": 0,
        "jax_persistent_cache_min_entry_size_bytes": -1,
    }


def _apply(settings: dict[str, object]) -> None:
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    for name, value in settings.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()  # Or JAX would keep what it decided at its first compile.


def cache_compiled_programs() -> None:
    """Turn on JAX's persistent compilation cache, in the user's own place if they have set one."""
    _apply(_compilation_settings())


@contextlib.contextmanager
def caching_compiled_programs() -> Iterator[None]:
    """The same for one block, so that the user's own programs do not end up in psrmoe's cache."""
    import jax

    settings = _compilation_settings()
    before = {name: jax.config.values[name] for name in settings}
    _apply(settings)
    try:
        yield
    finally:
        _apply(before)

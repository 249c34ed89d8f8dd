"""Every file in a folder is used or named."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from psrmoe.data import manifest, sources
from psrmoe.serving import verdicts


def record(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        soundfile.write(
            file, np.random.default_rng(len(str(path))).normal(0, 0.1, 999), 1000, format="WAV"
        )


def test_linked_folders_are_followed_once_and_what_cannot_be_read_is_named(tmp_path, monkeypatch):
    for name in "top/good/a.wav", "top/locked/b.wav", "elsewhere/c.wav":
        record(tmp_path / name)
    (tmp_path / "top/worn").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "top/good/up").symlink_to(tmp_path / "top")
    (tmp_path / "top/good/gone.wav").symlink_to(tmp_path / "nowhere")
    listed = Path.iterdir

    def iterdir(path):  # No permission keeps root out.
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listed(path)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    locked, *found = sources.find([tmp_path / "top"], None, None, None)
    assert locked.problem == f"Cannot list the folder {tmp_path}/top/locked: Permission denied."
    assert [(s.path.name, s.label) for s in found] == [
        ("a.wav", "good"),
        ("gone.wav", "good"),
        ("c.wav", "worn"),
    ]


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems allow only Unicode names")
def test_a_latin_1_name_is_plotted_and_is_named_by_a_draft(tmp_path):
    for name in b"a/l\xe4ger.wav", b"a/one.wav", b"b/three.wav":
        record(tmp_path / "in" / os.fsdecode(name))
    found = sources.find([tmp_path / "in"], None, None, None)
    assert "ger.wav: its name is not UTF-8" in sources.draft_manifest(found, tmp_path / "m.csv")
    assert len(manifest.load(tmp_path / "m.csv").examples) == 2
    (result,) = verdicts.examine(found[:1], None, "", {}, tmp_path / "plots")
    assert Path(result["plot"]).read_bytes().startswith(b"\x89PNG")

import csv

import numpy as np
import pytest

import psrmoe
from psrmoe.data.simulated import FAULTS, simulate
from psrmoe.monitoring import page


class Plant:
    """A folder of simulated recordings, with their manifest and a workdir."""

    def __init__(self, folder):
        self.folder, self.rows, self._rng = folder, [], np.random.default_rng(0)
        self.manifest, self.workdir = folder / "m.csv", folder / "watch"

    def signal(self, fault=None, rpm=1500, samples=12_000):
        gain = 10 ** (self._rng.normal(0, 0.2) / 20)
        return gain * simulate(FAULTS[fault or "healthy"], rpm, samples, self._rng)

    def add(self, count=1, change=lambda x: x, fault=None, **cells):
        for _ in range(count):
            name = f"{self._rng.integers(1 << 40)}.npy"
            np.save(self.folder / name, change(self.signal(fault, float(cells.get("rpm") or 1500))))
            self.rows.append({"path": name, "rate": 12_000} | cells)
        return self

    def healthy(self, count=10, **others):
        return self.add(count, label="Healthy", **others)

    def write(self):
        with self.manifest.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, dict.fromkeys(key for row in self.rows for key in row))
            writer.writeheader()
            writer.writerows(self.rows)
        return self.manifest

    def run(self, **options):
        return psrmoe.monitor(self.write(), self.workdir, **options)

    def states(self, **options):
        """A letter a row, and e for an error"""
        return "".join(result.get("state", "e")[0] for result in self.run(**options))


@pytest.fixture
def plant(tmp_path, monkeypatch, request):
    """Drawing takes most of a run's time, so only tests of the page get plots."""
    if "page" not in request.node.name:
        monkeypatch.setattr(page, "_picture", lambda *_: "")
    return Plant(tmp_path)

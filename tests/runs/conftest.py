import pytest

from psrmoe.configs import protocols
from psrmoe.runs import upgrade


@pytest.fixture
def next_release(monkeypatch):
    """Once called, psrmoe has a new key, other defaults, and a higher format version."""
    defaults, build = protocols._defaults, protocols.build

    def with_key(*arguments):
        config = defaults(*arguments)
        config.train.polish = 3
        return config

    def with_other_defaults(*arguments):
        config = build(*arguments)
        config.train.update(steps=2 * config.train.steps, weight_decay=0.5)
        return config

    def release():
        monkeypatch.setattr(protocols, "_defaults", with_key)
        monkeypatch.setattr(protocols, "build", with_other_defaults)
        monkeypatch.setitem(upgrade.ADDED_KEYS, "train.polish", 1)
        monkeypatch.setattr(upgrade, "FORMAT_VERSION", upgrade.FORMAT_VERSION + 1)

    return release

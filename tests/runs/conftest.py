import pytest

from psrmoe.configs import protocols
from psrmoe.configs.key import Key
from psrmoe.configs.keys import KEYS
from psrmoe.runs import upgrade


@pytest.fixture
def next_release(monkeypatch):
    """Once called, psrmoe has a new key, other defaults, and a higher format version."""
    defaults = protocols.defaults

    def other_defaults(variant):
        values = defaults(variant)
        return values | {"train.steps": 2 * values["train.steps"], "train.weight_decay": 0.5}

    def release():
        monkeypatch.setitem(KEYS, "train.polish", Key("train.polish", int, 3, "New.", before=1))
        monkeypatch.setattr(protocols, "defaults", other_defaults)
        monkeypatch.setattr(upgrade, "FORMAT_VERSION", upgrade.FORMAT_VERSION + 1)

    return release

from psrmoe.data import manifest
from psrmoe.data.splits import split_dataset
from tools.write_manifests import write_manifests


def test_the_real_recordings_load_through_their_manifests(real_data, tmp_path):
    folder = real_data("uestc", "pu-excerpt", "cwru", "cwru-normal-excerpts")
    found = {}
    for path in write_manifests(folder, tmp_path):
        data = manifest.load(path, fewest_classes=1)
        kind = split_dataset(data, "auto", 2048).kind
        found[path.stem] = len(data.labels), len(data.examples), data.rate_hz, kind
    assert found == {
        "uestc": (8, 8, 20_000, "time"),
        "pu-excerpt": (4, 4, 64_000, "time"),
        "background": (1, 1, 64_000, "time"),
        "cwru": (10, 40, 12_000, "recording"),
    }

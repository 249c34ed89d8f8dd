"""What both sides train: the shipped defaults. It imports neither JAX nor PyTorch."""

import dataclasses

import numpy as np

CLASSES = 10
SNRS_DB = (0.0, -2.0, -4.0, -6.0)
TEST_DRAWS = 10


@dataclasses.dataclass(frozen=True)
class Job:
    """Fields are named as the config's keys are."""

    model: str = "paednet"
    denoiser: str = "copamoe"
    stage: str = "classifier"  # Of which a step is timed
    window: int = 1024
    view: str = "lag"
    delay: int = 7
    dimension: int = 20
    rows: int = 8
    lags: int = 192
    test_views: int = 1
    batch_size: int = 32
    steps: int = 1500
    denoiser_steps: int = 100
    optimizer: str = "muon"
    learning_rate: float = 6e-3
    warmup_share: float = 0.05
    steady_share: float = 0.0  # The peer's rate stays at its peak for so long after the warm-up.
    weight_decay: float = 0.1
    entropy_weight: float = 0.01
    clean_share: float = 0.1
    mixup: float = 0.0
    max_shift: int = 0
    flip: bool = False
    samples_a_class: int = 120_000

    def but(self, **changes: object) -> "Job":
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def recordings(self) -> list[np.ndarray]:
        """One a class, as long as CWRU's: a tone of its own in noise."""
        rng, times = np.random.default_rng(0), np.arange(self.samples_a_class)
        tones = (np.sin((0.3 + 0.2 * label) * times) for label in range(CLASSES))
        return [(tone + 2 * rng.standard_normal(len(tone))).astype(np.float32) for tone in tones]


def in_time(recordings: list[np.ndarray]) -> list[list[tuple[int, int]]]:
    """The training, validation and test stretch of each recording."""
    shares = (0, 0.7), (0.7, 0.8), (0.8, 1)
    return [[(int(a * len(x)), int(b * len(x))) for x in recordings] for a, b in shares]


PAEDNET = Job()
DENOISER = Job(stage="denoiser")
DENSENET = Job(denoiser="none")
FULL_VIEW = Job(stage="denoiser", view="full", batch_size=4)
RGAFNET = Job(
    "rgafnet",
    window=2048,
    test_views=4,
    batch_size=64,
    steps=1000,
    learning_rate=3e-3,
    entropy_weight=0.2,
    clean_share=0.0,
    mixup=0.2,
    max_shift=16,
    flip=True,
)

"""How a training step's time and memory grow with ten times the data, batch or window."""

from benchmarks import jobs, ours, timing


def measure(job: jobs.Job, rounds: int) -> dict[str, dict[str, float]]:
    """Each factor's time and memory over those of `job`. Memory is XLA's scratch, plus the data."""
    variants = {
        "base": job,
        "data": job.but(samples_a_class=10 * job.samples_a_class),
        "batch": job.but(batch_size=10 * job.batch_size),
        "window": job.but(window=10 * job.window),
    }
    steps = {name: ours.Steps(variant) for name, variant in variants.items()}
    timings = timing.interleave(steps, rounds)
    memory = {
        name: steps[name].planned_bytes() + 4 * jobs.CLASSES * variant.samples_a_class
        for name, variant in variants.items()
    }
    return {
        name: {
            "time": timings[name].seconds / timings["base"].seconds,
            "memory": memory[name] / memory["base"],
        }
        for name in variants
        if name != "base"
    }

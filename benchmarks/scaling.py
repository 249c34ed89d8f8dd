"""How a training step's time and memory grow with ten times the data, batch or window."""

import dataclasses

from benchmarks import ours, timing


def measure(job: ours.Job, rounds: int) -> dict[str, dict[str, float]]:
    """Each factor's time and memory over those of `job`. Memory is XLA's scratch, plus the data."""
    longer = dataclasses.replace(job.spec, window=10 * job.spec.window)
    jobs = {
        "base": job,
        "data": dataclasses.replace(job, samples_a_class=10 * job.samples_a_class),
        "batch": dataclasses.replace(job, batch_size=10 * job.batch_size),
        "window": dataclasses.replace(job, spec=longer),
    }
    steps = {name: ours.Step(variant) for name, variant in jobs.items()}
    timings = timing.interleave(steps, rounds)
    memory = {
        name: steps[name].planned_bytes() + 4 * ours.CLASSES * variant.samples_a_class
        for name, variant in jobs.items()
    }
    return {
        name: {
            "time": timings[name].seconds / timings["base"].seconds,
            "memory": memory[name] / memory["base"],
        }
        for name in jobs
        if name != "base"
    }

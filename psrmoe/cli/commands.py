"""One function a subcommand, from its flags to its exit status. Each imports only what it needs."""

import functools
import json
import logging
import sys
from argparse import Namespace
from pathlib import Path

from psrmoe.base import allocator, cache, devices
from psrmoe.base.errors import InputError


def train(options: Namespace) -> int:
    from psrmoe.configs import loading, validation

    config = loading.load_config(options.config, options.overrides)
    validation.validate(config)
    allocator.keep_freed_memory()
    cache.cache_compiled_programs()

    import jax

    from psrmoe import runs
    from psrmoe.base import hosts
    from psrmoe.configs import choices
    from psrmoe.runs import continuation

    batch_size = config.train.batch_size
    if options.workdir:
        chosen, folder = (
            choices.chosen_keys(config, options.overrides),
            runs.RunFolder(options.workdir),
        )
        batch_size = continuation.continued(config, chosen, folder).train.batch_size
    peers = options.coordinator, options.processes, options.process_id
    if options.distributed or any(value is not None for value in peers):
        hosts.join(*peers, batch_size)
    else:
        devices.use_all_cores(batch_size)

    from psrmoe import experiment
    from psrmoe.studies import plots, summary

    if not (first := jax.process_index() == 0):
        logging.getLogger("psrmoe").setLevel(logging.ERROR)
    with hosts.leaving_on_error():
        folder = experiment.run(config, options.workdir, options.profile, options.overrides)
    if first and (metrics := folder.metrics()):
        stored = folder.record()["config"]
        print("\n" + summary.summarize(stored, metrics))
        if not (plot := folder.path / "confusion.png").exists():
            plots.plot_run_confusions(stored, metrics, plot)
        print(f"Results: {folder.path}")
    return 0


def evaluate(options: Namespace) -> int:
    cache.cache_compiled_programs()
    devices.use_all_cores()
    from psrmoe import runs
    from psrmoe.studies import evaluate, summary

    short = {
        "noise.test_snr_db": options.snr,
        "noise.test_kinds": options.noise,
        "noise.test_draws": options.draws,
        "data.manifest": options.manifest,
    }
    overrides = {key: text for key, text in short.items() if text is not None} | options.overrides
    metrics = evaluate.evaluate(options.run, overrides, options.code)
    config = runs.RunFolder(options.run).record()["config"]
    print(json.dumps(metrics, indent=1) if options.json else summary.summarize(config, metrics))
    return 0


def _write_report(folder: Path, out: Path | None = None) -> None:
    from psrmoe.studies.report import write_report

    page, problems = write_report(folder, out)
    for problem in dict.fromkeys(problems):
        print(f"Marked in the report: {problem}", file=sys.stderr)
    print(f"Report: {page}")


def report(options: Namespace) -> int:
    _write_report(options.folder, options.out)
    return 0


def sweep(options: Namespace) -> int:
    from psrmoe.studies import plans, sweep

    planned = plans.make_plans(
        options.config, options.overrides, options.seeds, options.models, options.workdir
    )
    if options.dry_run:
        for run in (runs := sweep.share_of(planned, options.shard)):
            state = sweep.state_of(options.workdir, run.name, run).partition("\n")[0]
            print(f"# {run.label}, seed {run.seed}: {state:.160}")
            print(run.shell_command(options.workdir))
        print(f"# {len(runs)} runs. Nothing was trained or written.")
        return 0
    failures = sweep.run_sweep(planned, options.workdir, options.shard, options.jobs)
    if options.shard[1] == 1:
        _write_report(options.workdir)
    else:
        print(f"When every shard has ended: psrmoe report {options.workdir}")
    for cause in dict.fromkeys(failures.values()):
        names = [name for name in failures if failures[name] == cause]
        print(f"error: {len(names)} failed ({', '.join(names)}): {cause}", file=sys.stderr)
    return 1 if failures else 0


def diagnose(options: Namespace) -> int:
    from psrmoe.cli import bearings, printing
    from psrmoe.serving import verdicts

    found, speed = bearings.sources_of(options.files, options), bearings.speed_channel(options)
    results = verdicts.diagnose_all(found, speed, options.plot)
    return printing.show(results, options, printing.findings_table, printing.findings_csv)


def monitor(options: Namespace) -> int:
    from psrmoe.cli import bearings, printing
    from psrmoe.data.sources import Source
    from psrmoe.monitoring import watching

    orders = bearings.fault_orders(options.orders, options.geometry)
    common = Source(options.manifest, options.channel, options.rate, options.rpm, orders=orders)
    watched = watching.watch(common, options.workdir, options.baseline)
    status = printing.show(watched.results, options, lambda _: watched.text(), printing.states_csv)
    return 3 if options.fail_on_alarm and watched.alarms else status


def predict(options: Namespace) -> int:
    from psrmoe.cli import bearings, printing
    from psrmoe.serving import verdicts

    found, speed = bearings.sources_of(options.files, options), bearings.speed_channel(options)
    bearings.require_both(found, options)
    cache.cache_compiled_programs()
    devices.use_all_cores()
    from psrmoe import runs
    from psrmoe.serving import stored

    record = (folder := runs.RunFolder(options.run)).record()
    model: stored.Served
    if options.code or record["config"]["model"]["code"]:
        from psrmoe.serving.loading import load

        model = load(options.run, options.code)
    else:
        model = stored.StoredModel(folder)
    results = verdicts.examine(found, model, record["data"]["name"], speed, options.plot)
    as_csv = functools.partial(printing.as_csv, labels=model.labels)
    return printing.show(results, options, printing.as_table, as_csv)


def export(options: Namespace) -> int:
    cache.cache_compiled_programs()
    from psrmoe.serving import export

    written, error = export.export(
        options.run, options.format, options.out, options.code, options.edge
    )
    print(f"Wrote {', '.join(map(str, written))}. It matches the live model to {error:.0e}.")
    return 0


def _inspect_task(spec: str, overrides: dict[str, str], options: Namespace) -> int:
    from psrmoe.configs import loading, validation

    config = loading.load_config(spec, overrides)
    validation.validate(config)
    from psrmoe.base import drawing
    from psrmoe.studies import inspection, windows_dump

    task = inspection.task_to_show(config, split_needed=bool(options.windows))
    if options.windows:
        windows_dump.write_windows(task, options.windows)
    embeddings = inspection.suggest_embeddings(task)
    print(inspection.describe(task, embeddings), flush=True)
    if not task.split.kind:
        return 0
    (folder := options.plot or Path("plots")).mkdir(parents=True, exist_ok=True)
    name = Path(config.data.manifest).stem if config.data.manifest else task.data.name
    inspection.plot_example_maps(task, maps := drawing.free_path(folder, f"{name}-maps"))
    inspection.plot_embeddings(embeddings, curves := drawing.free_path(folder, f"{name}-embedding"))
    print(f"Plots: {maps}, {curves}" + f"\nWindows: {options.windows}" * bool(options.windows))
    return 0


def inspect(options: Namespace) -> int:
    from psrmoe.data import manifest_rows, sources
    from psrmoe.data.table import DATA_SETS

    targets, overrides = options.targets, options.overrides
    only = targets[0] if len(targets) == 1 and not options.draft else None
    if only and manifest_rows.is_manifest(Path(only)) and not (options.orders or options.geometry):
        overrides = {"data.manifest": only} | overrides
        return _inspect_task(options.config or "paednet:own", overrides, options)
    entry = next((e for name, e in DATA_SETS.items() if (e.word or name) == only), None)
    if entry and "manifest" not in entry.keys and not options.config:
        return _inspect_task(f"{entry.protocol}:{only}", overrides, options)
    if options.config and not targets:
        return _inspect_task(options.config, overrides, options)
    if not targets or options.config or options.windows or overrides:
        raise InputError(
            "Give recordings; or else a data set, a manifest or --config, which alone take "
            "--windows and config keys."
        )
    from psrmoe.cli import bearings, printing
    from psrmoe.serving import verdicts

    found = bearings.sources_of(list(map(Path, targets)), options)
    if options.draft:
        print(sources.draft_manifest(found, options.draft))
        return 0
    bearings.require_both(found, options)
    results = verdicts.examine(found, None, "", bearings.speed_channel(options), options.plot)
    print(printing.as_table(results))
    return int(any("error" in result for result in results))

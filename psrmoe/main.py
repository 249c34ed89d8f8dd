"""The command line. It imports nothing heavy until its arguments have been checked."""

import argparse
import logging
import sys
from collections.abc import Sequence

from absl import flags

import psrmoe
from psrmoe.errors import DivergedError, InputError

_EXAMPLES = """examples:
  psrmoe train --config=paednet:demo
  psrmoe train --config=configs/paednet.py --config.seed=1
  psrmoe train --config=rgafnet:own --config.data.manifest=recordings.csv
  psrmoe train --config=baseline:wdcnn,rgafnet,cwru

Any key of the config can be set with --config.KEY=VALUE.
--flagfile=FILE reads more flags from a file, one a line.

environment:
  PSRMOE_DATA   a folder with cwru/, pu/ and jnu/; what it lacks is downloaded
  PSRMOE_CACHE  where downloads, prepared data and compiled programs go
"""


def _parser() -> argparse.ArgumentParser:
    style = {"epilog": _EXAMPLES, "formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = argparse.ArgumentParser("psrmoe", description=psrmoe.__doc__, **style)  # type: ignore[arg-type]
    parser.add_argument("--version", action="version", version=psrmoe.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    train = commands.add_parser(
        "train",
        help="train and test a model, or resume (the default)",
        allow_abbrev=False,
        **style,  # type: ignore[arg-type]
    )
    train.add_argument(
        "--config",
        required=True,
        metavar="CONFIG[:VARIANT]",
        help="paednet, rgafnet, baseline, or a Python file with get_config",
    )
    train.add_argument("--workdir", help="the run's folder (default: runs/MODEL-DATA-HASH)")
    train.add_argument(
        "--profile", action="store_true", help="trace ten steps of each stage, for TensorBoard"
    )
    hosts = train.add_argument_group("several hosts")
    hosts.add_argument("--distributed", action="store_true", help="join a Slurm job or TPU pod")
    hosts.add_argument(
        "--coordinator", metavar="HOST:PORT", help="or else: where process 0 listens"
    )
    hosts.add_argument("--processes", type=int, metavar="N")
    hosts.add_argument("--process_id", type=int, metavar="I", help="from 0")
    return parser


def _split_overrides(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Take out `--config.KEY=VALUE`, `--config.KEY VALUE`, and the bare `--[no]config.KEY`."""
    rest, overrides, queue = [], {}, list(arguments)
    while queue:
        name, equals, value = (argument := queue.pop(0)).partition("=")
        if name.startswith("--noconfig.") and not equals:
            overrides[name.removeprefix("--noconfig.")] = "False"
        elif name.startswith("--config."):
            if not equals:
                value = queue.pop(0) if queue and not queue[0].startswith("--") else "True"
            overrides[name.removeprefix("--config.")] = value
        else:
            rest.append(argument)
    return rest, overrides


def _show_messages(level: int) -> None:
    logger = logging.getLogger("psrmoe")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(level)
    logging.getLogger("absl").setLevel(logging.ERROR)  # Orbax and TFDS narrate through it.


def _train(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    from psrmoe import allocator, runtime
    from psrmoe.configs import loading, validation

    config = loading.load_config(options.config, overrides)
    validation.validate(config)
    runtime.cache_compiled_programs()

    import jax

    from psrmoe import distributed

    peers = options.coordinator, options.processes, options.process_id
    if options.distributed or any(value is not None for value in peers):
        allocator.tune()
        distributed.join(*peers)
    else:
        runtime.use_all_cores(config.train.batch_size)

    from psrmoe import experiment
    from psrmoe.studies import plots, summary

    first = jax.process_index() == 0
    _show_messages(logging.INFO if first else logging.ERROR)
    with distributed.leaving_on_error():
        folder = experiment.run(config, options.workdir, profile=options.profile)
    if first and (metrics := folder.metrics()):
        print("\n" + summary.summarize(folder.record()["config"], metrics))
        if not (plot := folder.path / "confusion.png").exists():
            plots.plot_confusion(metrics, plot)
        print(f"Results: {folder.path}")


def main(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        rest, overrides = _split_overrides(flags.FLAGS.read_flags_from_files(arguments))
    except flags.Error as error:
        _parser().error(str(error))
    if rest and rest[0].startswith("-") and rest[0] not in ("-h", "--help", "--version"):
        rest.insert(0, "train")
    options = _parser().parse_args(rest or ["train"])
    try:
        _train(options, overrides)
    except (InputError, DivergedError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes from the last checkpoint.", file=sys.stderr)
        return 130
    return 0


def run() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main(sys.argv[1:]))


if __name__ == "__main__":
    run()

"""The subcommands and their flags."""

import argparse
import math
import re
from pathlib import Path

import psrmoe

_EXAMPLES = """examples:
  psrmoe diagnose pump.wav --rpm 1797 --geometry 9,7.94,39.04
  psrmoe monitor history.csv --workdir watch
  psrmoe train --config=paednet:demo
  psrmoe train --config=best:own --config.data.manifest=recordings.csv
  psrmoe predict runs/my-run pump.wav
  psrmoe export runs/my-run --format onnx --out model.onnx
  psrmoe sweep --config=paednet_table3 --workdir=study

Where there is a --config, any of its keys can be set with --config.KEY=VALUE.
--flagfile=FILE reads more flags from a file, one a line.

environment:
  PSRMOE_DATA   a folder with cwru/, pu/ and jnu/; what it lacks is downloaded
  PSRMOE_CACHE  where downloads, prepared data and compiled programs go
"""


def _positive(text: str) -> float:
    try:
        if 0 < (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.strip("()[]").split(",") if word.strip()]


def _seeds(text: str) -> list[int]:
    if not (words := _words(text)) or not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 0,1,2")
    return list(dict.fromkeys(map(int, words)))


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I at most N, such as 0/4")
    return int(match[1]), int(match[2])


def _run_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("run", type=Path, metavar="RUN", help="a finished run's folder")
    command.add_argument("--code", metavar="FILE.py:CLASS", help="for a model of your own")


def _form_flags(command: argparse.ArgumentParser) -> None:
    form = command.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON, not a table")
    form.add_argument("--csv", action="store_true", help="print CSV, not a table")


def _bearing_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--rate", type=_positive, metavar="HZ", help="the files' sample rate")
    command.add_argument("--channel", metavar="C", help="a signal's name, or its number from 0")
    command.add_argument("--rpm", type=_positive, help="the shaft speed, to within a few percent")
    bearing = command.add_mutually_exclusive_group()
    bearing.add_argument("--orders", metavar="BPFO=X,BPFI=X,...", help="in multiples of the speed")
    bearing.add_argument(
        "--geometry",
        metavar="N,BALL,PITCH[,ANGLE]",
        help="the rolling elements' number and diameter, the pitch diameter, the contact angle",
    )


def _recording_flags(command: argparse.ArgumentParser) -> None:
    _bearing_flags(command)
    speed = command.add_mutually_exclusive_group()
    speed.add_argument("--tacho", metavar="C", help="the channel with a tachometer's pulses")
    speed.add_argument("--rpm-channel", metavar="C", help="the channel with the speed, in rpm")
    command.add_argument(
        "--pulses", type=_count, metavar="N", help="of --tacho a turn (default: 1)"
    )
    command.add_argument("--plot", type=Path, metavar="DIR", help="draw plots into this folder")


def _diagnose(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="or a folder, or a manifest"
    )
    _form_flags(command)
    _recording_flags(command)


def _monitor(command: argparse.ArgumentParser) -> None:
    command.add_argument("manifest", type=Path, metavar="MANIFEST", help="the recordings so far")
    command.add_argument(
        "--workdir", type=Path, required=True, metavar="DIR", help="for the history and the report"
    )
    command.add_argument(
        "--baseline",
        metavar="N",
        help="with no labels: how much of each point's start is healthy, as in 50, 48h or 14d",
    )
    command.add_argument(
        "--fail-on-alarm", action="store_true", help="exit with 3 if a point is in alarm"
    )
    _form_flags(command)
    _bearing_flags(command)


def _train(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--config",
        required=True,
        metavar="CONFIG[:VARIANT]",
        help="best, paednet, rgafnet, baseline, or a Python file with get_config",
    )
    command.add_argument("--workdir", help="the run's folder (default: runs/MODEL-DATA-HASH)")
    command.add_argument(
        "--profile", action="store_true", help="trace ten steps of each stage, for TensorBoard"
    )
    hosts = command.add_argument_group("several hosts")
    hosts.add_argument("--distributed", action="store_true", help="join a Slurm job or TPU pod")
    hosts.add_argument(
        "--coordinator", metavar="HOST:PORT", help="or else: where process 0 listens"
    )
    hosts.add_argument("--processes", type=int, metavar="N")
    hosts.add_argument("--process_id", type=int, metavar="I", help="from 0")


def _evaluate(command: argparse.ArgumentParser) -> None:
    _run_flags(command)
    command.add_argument("--snr", metavar="DB,...", help="the levels, as in --snr=-8,-10")
    command.add_argument("--noise", metavar="KIND,...", help="such as white, pink or impulsive")
    command.add_argument("--draws", metavar="N", help="of noise, on each window")
    command.add_argument("--manifest", metavar="FILE", help="score these recordings")
    command.add_argument("--json", action="store_true", help="print what a metrics.json holds")


def _predict(command: argparse.ArgumentParser) -> None:
    _run_flags(command)
    _diagnose(command)


def _export(command: argparse.ArgumentParser) -> None:
    _run_flags(command)
    command.add_argument("--format", choices=("onnx", "stablehlo"), default="onnx")
    command.add_argument("--out", type=Path, required=True, metavar="FILE")
    command.add_argument(
        "--edge",
        action="store_true",
        help="also write psrmoe_edge.py, which gives verdicts without JAX",
    )


def _sweep(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--config",
        action="append",
        required=True,
        metavar="SWEEP[:DATA]",
        help="papers, paednet, rgafnet, fair, one of their sweeps, or a file; can be repeated",
    )
    command.add_argument("--workdir", type=Path, default=Path("study"), help="default: study")
    command.add_argument(
        "--seeds", type=_seeds, default=(), metavar="S,...", help="in place of the sweep's"
    )
    command.add_argument("--models", type=_words, default=(), metavar="M,...", help="only these")
    command.add_argument(
        "--shard", type=_shard, default=(0, 1), metavar="I/N", help="only every Nth run"
    )
    command.add_argument(
        "--jobs", type=_count, metavar="N", help="runs at a time (default: one a GPU or core)"
    )
    command.add_argument("--dry-run", "--dry_run", action="store_true", help="only list the runs")


def _report(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "folder", type=Path, metavar="DIR", help="a sweep's folder, or any with runs"
    )
    command.add_argument("--out", type=Path, metavar="DIR", help="default: DIR/report")


def _inspect(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "targets",
        nargs="*",
        metavar="WHAT",
        help="cwru, pu, jnu, demo or a manifest; or recordings, or folders of them",
    )
    command.add_argument("--config", metavar="CONFIG[:VARIANT]", help="or else: this config's data")
    command.add_argument(
        "--windows", type=Path, metavar="DIR", help="write the split and the noisy test windows"
    )
    command.add_argument(
        "--draft", type=Path, metavar="FILE", help="write a manifest of the recordings"
    )
    _recording_flags(command)


_COMMANDS = {
    "diagnose": (_diagnose, "name a bearing's faulty part from its geometry, with no training"),
    "monitor": (_monitor, "watch machines for changes from their healthy recordings"),
    "train": (_train, "train and test a model, or resume (the default)"),
    "evaluate": (_evaluate, "score a trained model with other noise, or on other recordings"),
    "predict": (_predict, "give a verdict on each of your recordings"),
    "export": (_export, "write a model that runs without psrmoe"),
    "sweep": (_sweep, "train models x settings x seeds, and report on them"),
    "report": (_report, "write tables and plots of the runs in a folder"),
    "inspect": (_inspect, "look at a data set or at recordings, with no model"),
}


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "psrmoe",
        description=psrmoe.__doc__,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=psrmoe.__version__)
    commands = top.add_subparsers(dest="command", required=True)
    for name, (add_flags, text) in _COMMANDS.items():
        add_flags(commands.add_parser(name, help=text, description=text, allow_abbrev=False))
    return top

"""Time psrmoe beside NumPy and PyTorch, on whatever JAX finds. docs/speed.md has the method."""

import argparse
import concurrent.futures
import json
import multiprocessing
import os
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
# JAX and PyTorch share one GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

from benchmarks import machine

_SLOW = "time_to_result"


def _measure(name: str, arguments: argparse.Namespace) -> dict[str, Any] | None:
    """One case's row, or None if it was not asked for and does not suit this machine."""
    if name == _SLOW:
        from benchmarks import time_to_result

        return time_to_result.measure() | machine.describe()

    import psrmoe

    psrmoe.use_all_cores()
    from benchmarks import cases

    described = machine.describe()
    on_cpu = described["hardware"]["backend"] == "cpu"
    if not arguments.case and name == "denoiser_step_full" and on_cpu:
        return None
    if name == "lag_map_torch" and not machine.has_torch():
        return None
    options = cases.Options(arguments.rounds, arguments.eager_only, arguments.scaling)
    return cases.measure(name, options) | described


def _line(row: dict[str, Any]) -> str:
    text = f"{row['case']:<20}{1e3 * row['ours_s']:>11.2f}"
    if row["peer"]:
        ratio = f"{row['ratio']:.2f}x"
        text += f"{1e3 * row['peer_s']:>11.2f}{ratio:>9}  {row['peer']}"
    else:
        text += f"{'-':>11}{'-':>9}  PyTorch is not installed"
    details = [
        f"{side}: compile {row[f'{side}_compile_s']:.1f} s, "
        f"peak {row[f'{side}_peak_bytes'] / 1e6:.0f} MB"
        for side in ("ours", "peer")
        if f"{side}_compile_s" in row
    ]
    if "share_of_peak" in row:
        details.append(
            f"{row['share_of_peak']:.0%} of {row['matmul_peak_flops'] / 1e9:.0f} GFLOP/s"
        )
    others = {"latency_s": "one window", "one_device_s": "one device"}
    for key, what in others.items():
        details += [f"{what} {1e3 * row[key]:.2f} ms"] if key in row else []
    for name, side in row.get("sides", {}).items():
        short = ", SHORT OF THE GOAL" * (name in row["short_of_goal"])
        details.append(f"{name}: {side['seconds']:.0f} s, {side['accuracy']:.2%}{short}")
    for factor, growth in row.get("scaling", {}).items():
        details.append(f"10x {factor}: {growth['time']:.1f}x time, {growth['memory']:.1f}x memory")
    return text + (f"\n    {'; '.join(details)}" if details else "")


def main() -> None:
    from benchmarks.cases import CASES

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=[*CASES, _SLOW], help="can be repeated")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the rows here")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each form takes")
    parser.add_argument(
        "--eager-only", action="store_true", help="skip torch.compile, to save time"
    )
    parser.add_argument(
        "--scaling", action="store_true", help="also time steps at ten times the size"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.json and not arguments.json.absolute().parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")

    print(f"{'case':<20}{'ours, ms':>11}{'peer, ms':>11}{'ratio':>9}  the peer's fastest form")
    rows = []
    for name in arguments.case or CASES:
        # A process a case, so that none inherits another's memory or compiled programs.
        with concurrent.futures.ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn")
        ) as pool:
            row = pool.submit(_measure, name, arguments).result()
        if row:
            rows.append(row)
            print(_line(row), flush=True)
            if arguments.json:
                arguments.json.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()

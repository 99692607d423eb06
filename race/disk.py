"""Fits purchase-18 from Parquet files, within a memory budget: `python -m race.disk FOLDER`.

The files are made unless the folder has them, and are left there. The fit runs in a process of
its own, which the system keeps to the budget (on Linux).
"""

import argparse
import os
import resource
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fastlr
from asv_benchmarks.synthetic import PURCHASE_18_RATES, PURCHASE_FIELDS, purchase_18
from fastlr.disk.budget import parse_size
from fastlr.support import threads

from .tables import hardware, seconds, show, target

C, ROWS_PER_FILE = 0.1, 250_000
FIELDS = [f"field{k}" for k in range(len(PURCHASE_FIELDS))]
LABELS = [f"buys{k}" for k in range(len(PURCHASE_18_RATES))]
# A row in Parquet, and packed.
DISK_BYTES = 35 + 100
MOST_FITS, MOST_SECONDS = 100, 600


def _write(path):
    X, Y = purchase_18(ROWS_PER_FILE, chunk=int(path.stem))
    codes = X.indices.reshape(len(Y), -1).astype(np.int16)
    pq.write_table(pa.table([*codes.T, *Y.T], [*FIELDS, *LABELS]), path.with_suffix(".part"))
    path.with_suffix(".part").rename(path)


def _files(folder, rows):
    folder.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(folder).free < rows * DISK_BYTES:
        raise SystemExit(f"{folder} needs {rows * DISK_BYTES / 1e9:.1f} GB free")
    paths = [folder / f"{number}.parquet" for number in range(rows // ROWS_PER_FILE)]
    threads.run(_write, [path for path in paths if not path.exists()], threads.permitted())
    return paths


def _million_row_seconds():
    X, Y = purchase_18(1_000_000)

    def timed():
        started = perf_counter()
        fastlr.LogisticRegression(C=C).fit(X, Y)
        return perf_counter() - started

    return min(timed() for _ in range(3))


def _from_disk(paths, memory):
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    model = fastlr.TableClassifier(C=C, categorical=FIELDS)
    fastlr.fit_files(model, paths, label=LABELS, memory=memory, scratch=paths[0].parent)
    return model.disk_, model.gap_, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _in_a_process(function, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--millions", type=int, default=70, help="of rows")
    parser.add_argument("--memory", type=parse_size, default="1600M")
    parser.add_argument("--files-only", action="store_true", help="make the files, and stop")
    args = parser.parse_args()
    paths = _in_a_process(_files, args.folder, args.millions * 1_000_000)
    if args.files_only:
        return
    million = _in_a_process(_million_row_seconds)
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # as `fastlr train --memory` sets it
    done, gap, peak = _in_a_process(_from_disk, paths, args.memory)
    fit, whole = done["fit_seconds"], done["fit_seconds"] + done["pack_seconds"]
    print(hardware(threads.permitted()))
    rows = [
        ("rows (synthetic)", f"{done['rows']:,}", ""),
        ("packed", f"{done['packed_bytes'] / 2**20:,.0f}M", ""),
        ("peak memory", f"{peak >> 20:,}M", target(f"{args.memory >> 20:,}M", peak <= args.memory)),
        ("reading and packing", seconds(done["pack_seconds"]), ""),
        ("fit", seconds(fit), ""),
        ("passes", str(done["passes"]), ""),
        ("gap", f"{gap:.1e}", target("1e-4", gap <= 1e-4)),
        ("a million rows in memory", seconds(million), ""),
        ("fit over that", f"{fit / million:.0f}x", target("100x", fit <= MOST_FITS * million)),
        ("in all", seconds(whole), target("10 min", whole <= MOST_SECONDS)),
    ]
    show(("purchase-18 from disk", "measured", "target"), rows)


if __name__ == "__main__":
    main()

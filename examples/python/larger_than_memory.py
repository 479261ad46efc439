"""Reverses 4 GB on two worker processes that may use 400 MB each."""

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import restride as rs


def main() -> None:
    count = 500_000_000
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit="400MB", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        numbers = da.arange(count, chunks=2_000_000, dtype=np.int64)
        backwards = rs.reverse(numbers)
        expected = da.arange(count - 1, -1, -1, chunks=2_000_000, dtype=np.int64)
        if not (backwards == expected).all().compute():
            raise SystemExit("The reversal is wrong.")
        print(f"Reversed and checked {backwards.nbytes / 1e9:.0f} GB.")


if __name__ == "__main__":
    main()

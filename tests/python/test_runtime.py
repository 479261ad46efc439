"""Threads, the cache of results, and their settings."""

import os
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import restride as rs

SETTINGS = "import restride as rs; print(rs.get_num_threads(), rs.get_cache_limit())"


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("0", 0), ("1000", 1000), ("64M", 64 << 20), (" 2 GiB ", 2 << 30), ("", 512 << 20)],
)
def test_environment(run_python, limit, expected):
    result = run_python(SETTINGS, RESTRIDE_NUM_THREADS="3", RESTRIDE_CACHE_LIMIT=limit)
    assert result.stdout.split() == ["3", str(expected)]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RESTRIDE_NUM_THREADS", "0"),
        ("RESTRIDE_NUM_THREADS", "2x"),
        ("RESTRIDE_CACHE_LIMIT", "-1"),
        ("RESTRIDE_CACHE_LIMIT", "1.5G"),
        ("RESTRIDE_CACHE_LIMIT", "99999999999T"),
        ("RESTRIDE_INSTRUCTION_SET", "mmx"),
    ],
)
def test_bad_setting_is_named(run_python, name, value):
    assert f'ValueError: {name} is "{value}", but' in run_python(SETTINGS, **{name: value}).stderr


def test_default_threads_follow_affinity(run_python):
    cpu = min(os.sched_getaffinity(0))
    result = run_python(f"import os; os.sched_setaffinity(0, [{cpu}]); {SETTINGS}")
    assert result.stdout.split()[0] == "1"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("early", ["import restride", ""])
def test_child_starts_small(run_python, method, early):
    result = run_python(
        f"""
import multiprocessing, numpy as np
{early}

def child(x):
    import restride as rs
    return rs.get_num_threads(), rs.cache_size(), rs.get_cache_limit(), int(rs.reverse(x)[0])

if __name__ == "__main__":
    x = np.arange(1_000_000)
    if {bool(early)}:
        restride.reverse(x)
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        print(pool.apply(child, [x]))
""",
        RESTRIDE_NUM_THREADS="4",
    )
    assert result.stdout.strip() == f"(1, 0, {32 << 20}, 999999)", result.stderr


def test_freed_results_are_reused_and_live_ones_are_not():
    x = np.arange(1_000_000)
    rs.empty_cache()
    first = rs.reverse(x)
    address, tail = first.ctypes.data, first[-2:]
    del first
    assert rs.reverse(x, []).ctypes.data != address
    assert tail.tolist() == [1, 0]
    del tail
    assert rs.reverse(x).ctypes.data == address
    assert rs.cache_size() >= x.nbytes
    rs.empty_cache()
    assert rs.cache_size() == 0


def test_each_result_of_unpack_is_freed_by_itself():
    rs.empty_cache()
    parts = list(rs.unpack(np.zeros((3, 1 << 20), "u1")))
    del parts[1]
    assert rs.cache_size() == 1 << 20


def test_results_are_ordinary_arrays():
    result = rs.reverse(np.arange(100_000))
    result.resize(300_000, refcheck=False)
    assert (result[0], result[99_999], result[-1]) == (99_999, 0, 0)
    assert np.array_equal(pickle.loads(pickle.dumps(result)), result)


def test_many_callers():
    x = np.arange(500_000)
    with ThreadPoolExecutor(8) as pool:
        sums = pool.map(lambda i: int(rs.reverse(x[i:])[-1]), range(200))
    assert list(sums) == list(range(200))


def test_large_calls_release_the_gil():
    x, go, seen = np.zeros(4_000_000), threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), seen.append(1)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So the other thread runs only where this one lets it.
    try:
        other.start()
        go.set()
        for _ in range(200):
            if not seen:
                rs.reverse(x)
        ran_meanwhile = bool(seen)
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


def test_many_small_results_are_reused():
    rs.empty_cache()
    rs.unpack(np.zeros((100, 1024), np.uint8))
    assert rs.cache_size() == 100 * 1024
    parts = rs.unpack(np.zeros((100, 1024), np.uint8))
    assert (len(parts), rs.cache_size()) == (100, 0)


def test_calls_fit_the_promised_stack():
    x, lengths = np.arange(1_200_000.0).reshape(3000, 20, 20), np.full(20, 20)
    tuples = np.ones((200_000, 2), np.int64)
    before = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            mirrored = pool.submit(rs.reverse_sequence, x, lengths, 1, 2).result()
            picked = pool.submit(rs.gather_nd, x[0], tuples).result()
    finally:
        threading.stack_size(before)
    assert np.array_equal(mirrored, x[:, ::-1])
    assert (picked == x[0, 1, 1]).all()


@pytest.mark.parametrize("mode", ["raise", "clip", "wrap"])
@pytest.mark.parametrize("count", [1, 2])
def test_explain_refuses_indices_into_an_empty_axis(mode, count):
    with pytest.raises(IndexError, match="axis 0 of x is empty"):
        rs.explain(rs.gather, np.zeros(0), np.ones(count, int), mode=mode)


def test_tracemalloc_sees_results():
    x = np.zeros(1 << 20, np.uint8)
    tracemalloc.start()
    try:
        result = rs.reverse(x)
        held = tracemalloc.get_traced_memory()[0]
        del result
        assert held - tracemalloc.get_traced_memory()[0] >= x.nbytes
    finally:
        tracemalloc.stop()

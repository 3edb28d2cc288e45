"""Calling kernels: the checks on their arguments, and the thread pool."""

import multiprocessing
import os
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kentroid.kernels.compiler.build import all_kernels
from kentroid.kernels.runtime.intrinsics import address_of, atomic_add, pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_2D, Int64_1D, signature_of
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, parallel_for, thread_scratch


@kernel
def echo(matrix: Float64_2D, row: int, factor: float, negate: bool) -> tuple[int, float]:
    return matrix.shape[1], matrix[row, 1] * (-factor if negate else factor)


@kernel
def count_visits(queue: WorkQueue, delay: int, visits: Int64_1D, scratches: Int64_1D) -> None:
    scratch = thread_scratch(queue, np.int64)
    for part in claim_parts(queue):
        for _ in range(delay):
            atomic_add(scratch, 1)
        atomic_add(pointer(visits) + part, 1)
        scratches[part] = address_of(scratch)


def run_parts(threads, parts=64, delay=100, cost=1e6):
    """How many threads took part."""
    visits, scratches = np.zeros((2, parts), np.int64)
    parallel_for(count_visits, threads, parts, cost, 8, delay, visits, scratches)
    assert (visits == 1).all()
    return len(set(scratches.tolist()))


def a_worker_takes_part():
    return any(run_parts(2, delay=20_000) == 2 for _ in range(2000))


MATRIX = np.arange(6.0).reshape(2, 3)


def test_arguments_and_results_keep_their_values():
    assert echo(MATRIX, 1, 0.5, False) == (3, 2.0)
    assert echo(MATRIX.view(np.recarray), np.int32(0), 3, np.True_) == (3, -3.0)


@pytest.mark.parametrize(
    "matrix",
    [MATRIX.astype("f4"), MATRIX.astype("i8"), MATRIX.astype(">f8"), MATRIX.T, MATRIX[0], MATRIX.tolist(), None],
)
def test_an_array_of_another_type_is_refused(matrix):
    echo(MATRIX, 0, 1.0, False)
    with pytest.raises(TypeError, match="matrix must be a C-contiguous 2-D array of float64"):
        echo(matrix, 0, 1.0, False)


@pytest.mark.parametrize("others", [(0.5, 1.0, False), (0, "1", False), (1 << 70, 1.0, False), (0, 1.0)])
def test_other_wrong_arguments_are_refused(others):
    with pytest.raises(TypeError, match="echo"):
        echo(MATRIX, *others)


def test_every_kernel_can_be_built_ahead_under_a_name_of_its_own():
    variants = [(each, variant) for each in all_kernels() for variant in each.variants]
    assert all(signature_of(each.function, variant) for each, variant in variants)
    assert len({each.symbol(variant) for each, variant in variants}) == len(variants) > 30


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("cost", [0, 1e6, 1e10])
def test_each_part_is_done_once(threads, cost):
    for _ in range(50):
        run_parts(threads, cost=cost)


def test_a_worker_that_has_gone_to_sleep_wakes():
    run_parts(2)
    time.sleep(0.1)
    assert a_worker_takes_part()


def test_callers_on_several_threads_share_the_workers():
    with ThreadPoolExecutor(4) as callers:
        assert max(callers.map(run_parts, [3] * 2000)) <= 3


def test_no_argument_outlives_the_call():
    """Memory limits rest on this: a worker that is late, or busy, must not keep an array alive."""
    for _ in range(200):
        visits = np.zeros(64, np.int64)
        alive = weakref.ref(visits)
        parallel_for(count_visits, 8, 64, 1e6, 8, 10, visits, np.zeros(64, np.int64))
        del visits
        assert alive() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_starts_its_own_workers():
    run_parts(2)
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(0 if a_worker_takes_part() else 1))
    child.start()
    child.join(300)
    assert child.exitcode == 0

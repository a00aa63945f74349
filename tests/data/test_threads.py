"""Sharing a process with other users of threads and of BLAS."""

import os
import threading
import time

import numpy as np
import pytest
from sklearn.utils.parallel import _threadpool_controller_decorator
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from mixtura import GaussianMixture
from mixtura.data.blas import serial_blas
from mixtura.data.threads import map_in_order, thread_count


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def _two_threads(monkeypatch):
    """As in a process that has set no limit."""
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    thread_count()  # loads every BLAS
    limit = threadpool_limits(2, "blas")
    OpenBLASController.clear_controlling_thread()
    if blas_threads() != {2} or os.cpu_count() == 1:
        pytest.skip("needs two cores and a BLAS that threadpoolctl controls")
    yield
    limit.restore_original_limits()
    OpenBLASController.clear_controlling_thread()


@pytest.mark.parametrize("order", ["ABab", "ABba", "BAab", "BAba", "ABaAab", "ABaAba"])
def test_blas_gets_its_threads_back_however_two_limits_overlap(order):
    """A and a begin and end a fit in a thread that then ends; B and b the limit of a KMeans."""

    def hold(began, may_end):
        began.set()
        may_end.wait()

    holders = {"A": serial_blas()(hold), "B": _threadpool_controller_decorator(1, "blas")(hold)}
    running = {}
    for step in order:
        if step.isupper():
            began, may_end = threading.Event(), threading.Event()
            thread = threading.Thread(target=holders[step], args=(began, may_end))
            running[step.lower()] = thread, may_end
            thread.start()
            began.wait()
        else:
            running[step][1].set()
            running[step][0].join()
    assert blas_threads() == {2}
    time.sleep(0.2)  # for the guard to see that it is not needed
    with threadpool_limits(1):
        assert blas_threads() == {1}


def test_blas_is_serial_only_during_a_fit():
    with serial_blas():
        with serial_blas():
            assert thread_count() == 2
        assert blas_threads() == {1}
    assert blas_threads() == {2}


def test_a_users_limit_bounds_our_threads():
    def threads_used():
        with serial_blas():
            return len(
                set(map_in_order(lambda _: time.sleep(0.02) or threading.get_ident(), [0] * 8))
            )

    with threadpool_limits(1):
        assert threads_used() == 1
        GaussianMixture(1).fit(np.random.default_rng(0).normal(size=(50, 2)))
        assert blas_threads() == {1}
    assert threads_used() == 2

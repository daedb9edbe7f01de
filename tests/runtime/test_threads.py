import _thread
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from riskbound._runtime.deadline import out_of_time, time_limit, without_time_limit
from riskbound._runtime.errors import collecting_warnings, warn
from riskbound._runtime.interruption import interruptibly
from riskbound._runtime.threads import blocks, parallel_map, thread_count, use_threads


def test_nested_maps_keep_order_and_share_out_the_threads():
    def inner(i):
        return thread_count(), parallel_map(lambda j: 10 * i + j, range(3))

    with use_threads(4):
        assert parallel_map(inner, range(2)) == [(2, [0, 1, 2]), (2, [10, 11, 12])]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failure_stops_the_other_threads(error):
    both = threading.Barrier(2)

    def task(fails):
        both.wait(30)
        if fails:
            raise error
        while not out_of_time():
            pass

    with use_threads(2), time_limit(60), pytest.raises(error):
        parallel_map(task, [True, False])


def test_deadlines_and_warnings_follow_the_work():
    with use_threads(2), time_limit(0), time_limit(100), collecting_warnings() as collected:
        assert parallel_map(lambda i: (out_of_time(), warn(str(i)))[0], range(4)) == [True] * 4
        with without_time_limit():
            assert not out_of_time()
    assert sorted(collected) == list("0123")


def test_blas_gets_its_threads_back():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    def held():
        with use_threads(None), use_threads(1):
            return counts()

    held()
    before = counts()
    with ThreadPoolExecutor(1) as pool:
        assert held() == pool.submit(held).result()
    assert 1 in held()
    assert counts() == before


def meet():
    both = threading.Barrier(2)
    with use_threads(2):
        parallel_map(both.wait, [30, 30])


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_has_a_working_pool():
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_blocks_cover_the_range_evenly():
    assert blocks(10, 4) == [slice(0, 3), slice(3, 6), slice(6, 10)]


def test_a_long_decomposition_gives_way_to_ctrl_c(ctrl_c):
    released = threading.Event()

    def endless(matrix):
        _thread.interrupt_main()
        released.wait(60)

    with pytest.raises(KeyboardInterrupt):
        interruptibly(endless, np.zeros((1000, 1000)))
    released.set()
    assert interruptibly(np.sum, np.ones((1000, 1000)), axis=0)[0] == 1000

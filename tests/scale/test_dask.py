"""Dask collections, on a real cluster of two worker processes and with no cluster."""

import gc
import operator
import os
import pickle
import signal
import socket
import subprocess
import sys
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conformance import check_any_sweeps, check_lloyd, examples, problems
from distributed import Client, Event, LocalCluster, futures_of
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from kentroid import InputError, KMeans, engine
from kentroid.core.options import Options
from kentroid.sources.base import Source
from kentroid.sources.dask import from_collection, from_store
from kentroid.sources.dask import source as dask_source
from kentroid.sources.dask.placement import place_blocks
from kentroid.sources.opening import source_for
from kentroid.sources.store import RowStore

UNEVEN = ((1500, 0, 3, 2497, 0, 2000), (2, 3))


@pytest.fixture(scope="module")
def client():
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def no_cluster_unless_asked():
    with dask.config.set(scheduler="threads"):
        yield


@pytest.fixture
def cluster(client):
    """The client as Dask's scheduler. A test must leave nothing on the workers."""
    assert eventually(lambda: len(client.nthreads()) == 2)
    with dask.config.set(scheduler=None):
        yield client
    gc.collect()
    assert eventually(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))


@pytest.fixture(params=["cluster", "memory", "disk"])
def anywhere(request, monkeypatch):
    if request.param == "cluster":
        request.getfixturevalue("cluster")
    elif request.param == "disk":
        monkeypatch.setattr(from_collection, "allowed_memory", lambda: 8 * 70_000)


@pytest.fixture
def X(groups):
    return groups(6000, 5, 4)


def eventually(holds):
    deadline = time.monotonic() + 180
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds()


def from_given(X, **options):
    return KMeans(7, init=X[::900], tol=0, **options)


def assert_same(found, expected):
    assert isinstance(found.labels_, da.Array)
    assert_array_equal(found.labels_.compute(), expected.labels_)
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-6, atol=1e-9)
    assert found.cluster_centers_.dtype == expected.cluster_centers_.dtype
    assert found.inertia_ == pytest.approx(expected.inertia_, rel=1e-9)
    assert found.n_iter_ == expected.n_iter_


def kill_a_worker(client):
    """One that holds rows. Its nanny starts another."""
    counts, ids = client.run(lambda dask_worker: len(dask_worker.data)), client.run(os.getpid)
    assert min(counts.values()) > 0
    os.kill(ids[min(ids)], signal.SIGKILL)


@pytest.mark.usefixtures("anywhere")
class TestAnywhere:
    @pytest.mark.parametrize("options", [{}, {"standardize": True}, {"metric": "cosine"}], ids=str)
    def test_uneven_and_empty_chunks_give_the_answer_of_one_array(self, X, options):
        assert_same(from_given(X, **options).fit(da.from_array(X, UNEVEN)), from_given(X, **options).fit(X))

    def test_chunks_of_unknown_length_with_weights_chunked_otherwise(self, X):
        X, weights = X.astype(np.float32), np.random.default_rng(0).integers(4, size=len(X))
        kept, rows, lazy_weights = X[:, 0] > X[:, 0].mean(), da.from_array(X, 1000), da.from_array(weights, 1700)
        rows, lazy_weights = rows[da.from_array(kept, 1000)], lazy_weights[da.from_array(kept, 1700)]
        found = from_given(X).fit(rows, sample_weight=lazy_weights)
        assert_same(found, from_given(X).fit(X[kept], sample_weight=weights[kept]))
        assert found.score(rows, sample_weight=lazy_weights) == pytest.approx(-found.inertia_)
        assert np.isnan(rows.shape[0]), "the caller's array is left as it was"
        assert len(rows[found.labels_ == 0].compute()) == (found.predict(X[kept]) == 0).sum()

    def test_a_frame_with_mixed_types_and_an_empty_partition(self, X):
        table = pd.DataFrame(X, columns=list("abcde")).assign(a=(X[:, 0] * 3).round()).astype({"a": "Int64"})
        table["row"] = np.arange(len(X))
        whole = dd.from_pandas(table, npartitions=4).query("row >= 1600")
        frame, table = whole[list("abcde")], table[1600:]
        found = from_given(X).fit(frame, sample_weight=whole.row)
        assert_same(found, from_given(X).fit(table[list("abcde")], sample_weight=table.row))
        assert list(found.feature_names_in_) == list("abcde")
        assert_array_equal(whole.assign(cluster=found.labels_).compute().cluster, found.labels_.compute())
        with pytest.raises(ValueError, match="same order"):
            found.predict(frame[list("edcba")])

    def test_the_default_fit_finds_every_group_of_sorted_rows(self, groups):
        X = groups(30_000, 4, 12, apart=30)
        found = KMeans(12, random_state=0).fit(da.from_array(X, (4000, 4)))
        assert found.inertia_ < 1.02 * X.size
        assert_array_equal(found.labels_.compute(), found.predict(X))

    def test_an_empty_cluster_takes_the_farthest_row_of_any_chunk(self, X):
        init = np.vstack([X[:2], np.full((2, 5), 1e3)])
        assert_same(KMeans(4, init=init).fit(da.from_array(X, UNEVEN)), KMeans(4, init=init).fit(X))

    def test_trimming_sets_the_same_rows_aside(self, X):
        found, expected = (KMeans(4, init=X[::1600], trim=0.03).fit(rows) for rows in (da.from_array(X, UNEVEN), X))
        assert_same(found, expected)
        assert_array_equal(found.outliers_, expected.outliers_)

    def test_the_fitted_model_holds_no_rows(self, X):
        reads = []
        rows = da.from_array(X, UNEVEN).map_blocks(lambda chunk: reads.append(1) or chunk, meta=X[:0])
        model = from_given(X).fit(rows)
        saved = pickle.dumps(model.set_params(init="k-means++"))
        assert len(saved) < 2 * len(X) + 5000
        reads.clear()
        assert_array_equal(pickle.loads(saved).labels_.compute(), model.predict(X))
        assert not reads

    def test_errors_count_rows_over_all_chunks(self, X):
        weights = np.ones(len(X))
        weights[4100] = -1
        with pytest.raises(InputError, match=r"-1.0 at row 4100"):
            KMeans(3).fit(da.from_array(X, UNEVEN), sample_weight=da.from_array(weights, 999))
        with pytest.raises(InputError, match=r"expected \(6000,\)"):
            KMeans(3).fit(da.from_array(X, UNEVEN), sample_weight=da.ones(5))
        X[[4100, 5000], 3] = np.nan
        X[1700, 2] = np.inf
        with pytest.raises(InputError, match="infinity at row 1700, column 2"):
            KMeans(3).fit(da.from_array(X, UNEVEN))
        with pytest.raises(InputError, match="0 sample"):
            KMeans(3).fit(da.from_array(X, UNEVEN)[:0])


@examples(6)
@given(problem=problems())
def test_the_workers_blocks_conform(client, problem):
    rows = da.from_array(problem.X, (len(problem.X) // 3 + 1, -1))
    for check in (check_any_sweeps, check_lloyd):
        options = Options(metric=problem.metric.name)
        with dask.config.set(scheduler=None), source_for(rows, problem.weights, options) as (source, _):
            source.open(problem.standardize)
            check(problem, source)


def test_answers_are_lazy_and_equal_those_for_an_array(X):
    model, read = from_given(X).fit(X), []
    rows = da.from_array(X, UNEVEN).map_blocks(lambda chunk: read.append(1) or chunk, meta=X[:0])
    answers = model.predict(rows), model.transform(rows), *model.nearest(rows, 2)
    assert not read
    for found, expected in zip(answers, (model.predict(X), model.transform(X), *model.nearest(X, 2)), strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found.compute(), expected)
    assert model.score(rows) == pytest.approx(model.score(X))


def test_size_limits_hold_where_the_rows_fit_in_memory(X):
    assert np.bincount(KMeans(3, size_max=2000).fit(da.from_array(X, UNEVEN)).labels_.compute()).max() == 2000


@pytest.mark.parametrize("effort", ["rough", "quick"])
@pytest.mark.parametrize("sample_rows", [2000, 9000])
def test_many_centres_are_trained_whether_or_not_the_client_can_hold_the_rows(
    anywhere, groups, effort, sample_rows, monkeypatch
):
    monkeypatch.setattr(Source, "max_sample_rows", sample_rows)
    X = groups(6000, 32, 200, dtype=np.float32)
    model = KMeans(300, effort=effort, random_state=0).fit(da.from_array(X, (1700, 32)))
    assert_array_equal(model.labels_.compute(), model.predict(X))
    assert model.inertia_ < 1.1 * KMeans(300, effort=effort, random_state=0).fit(X).inertia_


def test_k_is_chosen_and_one_column_is_solved_on_a_cluster(cluster, groups):
    X = groups(6000, 5, 4, apart=10)
    assert KMeans("auto", random_state=0).fit(da.from_array(X, UNEVEN)).n_clusters_ == 4
    column = X[:, :1]
    assert KMeans(6).fit(da.from_array(column, 2500)).inertia_ == pytest.approx(KMeans(6).fit(column).inertia_)
    with pytest.raises(InputError, match="memory"):
        KMeans(3, size_max=2000).fit(da.from_array(X, UNEVEN))


def test_partial_fit_takes_a_frames_partitions(X):
    model = KMeans(4, random_state=0)
    for partition in dd.from_pandas(pd.DataFrame(X), npartitions=3).partitions:
        model.partial_fit(partition)
    assert_array_equal(model.cluster_centers_, KMeans(4, random_state=0).partial_fit(X).cluster_centers_)


def test_bad_input_is_named(X):
    model = from_given(X).fit(X)
    with pytest.raises(InputError, match="4 features"):
        model.predict(da.from_array(X[:, :4]))
    with pytest.raises(InputError, match="Expected 2D"):
        model.fit(da.from_array(X[:, 0]))
    with pytest.raises(InputError, match=r"chunk 0.*'x' at row 0, column 1"):
        model.fit(dd.from_pandas(pd.DataFrame({"a": range(9), "b": "x"}), npartitions=1))
    X[1504, 1] = np.nan
    with pytest.raises(InputError, match=r"chunk 3.*NaN at row 1, column 1"):
        model.predict(da.from_array(X, UNEVEN)).compute()


def test_rows_on_one_worker_are_shared_out_and_the_callers_own_stay(cluster, X):
    rows = cluster.persist(da.from_array(X, (1000, 5)) + 0, workers=min(cluster.nthreads()))
    assert eventually(lambda: all(future.done() for future in futures_of(rows)))
    with source_for(rows, None, Options()) as (source, _):
        source.open(standardize=False)
        assert len({worker for workers in cluster.who_has(source.futures).values() for worker in workers}) == 2
    assert_array_equal(rows.compute(), X)


@pytest.mark.parametrize("trim", [0, 0.05])
def test_a_block_that_was_spilled_is_rebuilt(cluster, X, trim):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()

    found = from_given(X, trim=trim, history=True, callback=lambda step: cluster.run(spill) and None).fit(
        da.from_array(X, UNEVEN)
    )
    expected = from_given(X, trim=trim, history=True).fit(X)
    assert_same(found, expected)
    assert [step.moved for step in found.history_] == [step.moved for step in expected.history_]


def test_an_interrupted_fit_leaves_nothing_behind(cluster, X):
    def interrupt(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        from_given(X, callback=interrupt).fit(da.from_array(X, UNEVEN))
    assert eventually(lambda: not any(cluster.run(lambda dask_worker: len(dask_worker.data)).values()))
    assert caught.tb, "even while the traceback holds the fit's frames"


def test_a_worker_killed_in_mid_fit_changes_nothing(cluster, X):
    steps = []

    def watch(step):
        steps.append(step.moved)
        if len(steps) == 3:
            kill_a_worker(cluster)

    found, expected = from_given(X, callback=watch).fit(da.from_array(X, UNEVEN)), from_given(X, history=True).fit(X)
    assert_same(found, expected)
    assert len(steps) > 3
    assert steps == [step.moved for step in expected.history_]


def test_scattered_rows_that_are_lost_give_a_clear_error(cluster, X):
    parts = [cluster.scatter(X[i::2], workers=[worker]) for i, worker in enumerate(cluster.nthreads())]
    rows = da.concatenate([da.from_delayed(part, (3000, 5), float) for part in parts])
    with pytest.raises(InputError, match="cannot recompute"):
        from_given(X, callback=lambda step: kill_a_worker(cluster) if step.kind == "start" else None).fit(rows)
    cluster.cancel(parts)


def test_a_store_is_fitted_by_a_scheduler_and_sent_again_if_lost(cluster, X):
    store, weights, steps = RowStore(1 << 18, cluster.scheduler.address), np.arange(len(X)) % 3.0, []
    store.append(X, weights)

    def watch(step):
        steps.append(step)
        if len(steps) == 3:
            kill_a_worker(cluster)

    found = engine.fit(store, Options(7, init=X[::900], tol=0, callback=watch))
    assert len(steps) > 3
    assert_array_equal(found.labels[:], from_given(X).fit(X, sample_weight=weights).labels_)


def test_a_scheduler_that_does_not_answer_is_named(X, monkeypatch):
    monkeypatch.setattr(from_store, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        store = RowStore(scheduler=address)
        store.append(X)
        with pytest.raises(InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            engine.fit(store, Options(3))


@pytest.mark.parametrize(
    ("sizes", "homes", "expected"),
    [([5, 5, 5, 5], "abba", "abba"), ([5, 5, 5, 5], "aaaa", "aabb"), ([9, 3, 3, 3], [None, "a", "a", "a"], "baaa")],
)
def test_pieces_move_only_to_even_out_the_work(sizes, homes, expected):
    assert "".join(place_blocks(sizes, list(homes), {"a": 1, "b": 1})) == expected


def test_workers_add_up_large_tallies_and_copies_of_a_block_count_once(cluster, X, monkeypatch):
    monkeypatch.setattr(dask_source, "_MAX_SEPARATE_BYTES", 0)
    with source_for(da.from_array(X, (1000, 5)), None, Options()) as (source, _):
        source.open(standardize=False)
        cluster.replicate(source.futures)
        assert len(source.visit(operator.methodcaller("call", "sweep", X[:3]), add_up=True)) == 2
        assert_array_equal(source.sweep(X[:3]).counts, np.bincount(KMeans.from_centers(X[:3]).predict(X)))


def workers_with_blocks(client):
    def count(dask_worker):
        return sum(type(value).__name__ == "RemoteBlock" for value in dask_worker.data.values())

    return sum(map(bool, client.run(count).values()))


def test_a_busy_worker_stalls_nothing_and_is_used_once_it_is_free(cluster, X, monkeypatch):
    monkeypatch.setattr(dask_source, "_SPREAD_SECONDS", 0)
    done, used = Event(), []
    blocker = cluster.submit(done.wait, 60, workers=[min(cluster.nthreads())], pure=False)
    assert eventually(lambda: any(cluster.processing().values()))

    def watch(step):
        used.append(workers_with_blocks(cluster))
        if len(used) == 2:
            done.set()
            assert blocker.result()

    assert_same(from_given(X, callback=watch).fit(da.from_array(X, (1000, 5))), from_given(X).fit(X))
    assert (used[0], used[-1]) == (1, 2)
    blocker.release()
    assert eventually(lambda: not any(cluster.processing().values()))


def small_cluster(**arguments):
    """Its workers are threads of this process, which start at once."""
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    return LocalCluster(processes=False, protocol="tcp://", threads_per_worker=1, **where, **arguments)


def test_an_adaptive_cluster_starts_from_nothing_and_keeps_its_workers_until_the_end(X, monkeypatch):
    monkeypatch.setattr(dask_source, "_SPREAD_SECONDS", 0)
    used = []
    with small_cluster(n_workers=0) as local, Client(local) as client, dask.config.set(scheduler=client):
        local.adapt(minimum=0, maximum=2, interval="50ms", wait_count=10)

        def watch(step):
            if len(used) == 1:
                local.adapt(minimum=2, maximum=2, interval="50ms")
                assert eventually(lambda: len(client.nthreads()) == 2)
            elif len(used) == 3:
                local.adapt(minimum=0, maximum=2, interval="20ms", wait_count=1)
                time.sleep(0.6)
            used.append(workers_with_blocks(client))

        found = from_given(X, callback=watch).fit(da.from_array(X, (1000, 5)))
        assert set(used[2:]) == {2}
        assert eventually(lambda: not client.nthreads())
    assert_same(found, from_given(X).fit(X))


def test_the_scheduler_is_not_idle_during_a_fit(cluster, X):
    idle = []

    def watch(step):
        for _ in range(2):  # the first look only notes that tasks have run since the last
            since = cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.check_idle())
        idle.append(since)

    from_given(X, callback=watch).fit(da.from_array(X, UNEVEN))
    assert set(idle) == {None}


QUERY_PLANNING = """
import dask.array as da, numpy as np
from distributed import Client
from kentroid import KMeans

X = np.random.default_rng(0).normal(size=(900, 3))
weights = np.arange(900.0)
expected = KMeans(3, init=X[:3]).fit(X, sample_weight=weights)

def check():
    rows = da.from_array(X, (250, 2))
    for w in weights, da.from_array(weights, 400):
        model = KMeans(3, init=X[:3]).fit(rows, sample_weight=w)
        assert (model.labels_.compute() == expected.labels_).all()
        assert (model.predict(rows).compute() == expected.labels_).all()
        assert np.isclose(model.score(rows, sample_weight=w), -expected.inertia_)

assert "expr" in type(da.ones(1)).__module__
check()
with Client(processes=False, protocol="tcp://", n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
    check()
"""


def test_arrays_with_query_planning():
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    done = subprocess.run([sys.executable, "-c", QUERY_PLANNING], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

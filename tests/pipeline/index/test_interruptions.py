"""Real processes: killed, interrupted, out of disk, side by side and on a cluster."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from scenes import write_photos

import scenequery
from scenequery import Collection

resource = pytest.importorskip("resource")
IMAGES = 2500


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("many"), IMAGES, seed=7)


@pytest.fixture(scope="module")
def clean(many, model, tmp_path_factory):
    return results(many, model, tmp_path_factory.mktemp("clean"))


def results(folder, model, index=None, update=True):
    answer = scenequery.search(folder, "sky 20-40%", model=model, index=index, update=update)
    return list(answer), answer.forecast


def start(*arguments, **options):
    command = [sys.executable, "-m", "scenequery", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def wait_until_some_are_saved(process, folder, model):
    while not len(collection := Collection(folder, model)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return collection


def test_twenty_kills_end_in_the_same_results(many, model, model_file, clean):
    for delay in np.random.default_rng(0).uniform(0.1, 1.0, 20):
        process = start("index", many, "--model", model_file, "--jobs", 1)
        time.sleep(delay)
        process.kill()
        process.communicate()
    assert results(many, model) == clean


def test_ctrl_c_keeps_what_was_finished_and_search_runs_meanwhile(many, model, model_file, clean):
    process = start(
        *("index", many, "--model", model_file, "--jobs", 1),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    ready = wait_until_some_are_saved(process, many, model)
    assert len(scenequery.search(ready, "sky 0-100%")) == len(ready) < IMAGES
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    report = scenequery.index(many, model=model)
    assert report.reused >= len(ready) and report.indexed > 0
    assert results(many, model) == clean


def test_a_full_disk_keeps_what_was_finished(many, model, model_file, clean, cli):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6 << 20, 6 << 20))

    refused = cli("index", many, "--model", model_file, "--jobs", 1, status=2, preexec_fn=limit)
    assert "free space" in refused.stderr
    assert 0 < scenequery.index(many, model=model).reused < IMAGES
    assert results(many, model) == clean


def test_commands_at_once_neither_fail_nor_disagree(many, model_file, clean):
    processes = [
        start("search", many, "sky 20-40%", "--model", model_file, "--json") for _ in range(3)
    ]
    for process in processes:
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        assert json.loads(output)["results"] == [vars(match) for match in clean[0]]


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(many, model, model_file, clean):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with distributed.Client(cluster, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=60)
            process = start(
                "index",
                many,
                "--model",
                model_file,
                "--scheduler",
                cluster.scheduler_address,
                "--json",
            )
            assert len(wait_until_some_are_saved(process, many, model)) < IMAGES
            workers[0].kill()
            output, errors = process.communicate()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert process.returncode == 0, errors
    assert [json.loads(output)[key] for key in ("indexed", "reused", "skipped")] == [IMAGES, 0, []]
    assert results(many, model, update=False) == clean

"""Nothing reports home. Each test starts a process whose shell has set no switch."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import scenequery
from scenequery.features.backbones.networks import BACKBONES
from scenequery.features.backbones.weights import FILE_NAME, download

REVISION = "1" * 40
FETCH = f"""
from scenequery.features.backbones.weights import download
print(download("owner/network", "{REVISION}", "config.json").read_text())
"""
# A failing test must not report either, so the real ONNX Runtime is loaded only behind this.
SWITCHED_OFF = "import os, scenequery; assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"


@pytest.fixture
def user(tmp_path):
    """A new user's empty home folder."""
    (folder := tmp_path / "user").mkdir()
    return folder


@pytest.fixture
def environment(user):
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    source = str(Path(scenequery.__file__).parents[1])
    return kept | {"HOME": str(user), "USERPROFILE": str(user), "PYTHONPATH": source}


@pytest.fixture
def python(environment, tmp_path):
    def run(code, **variables):
        options = {"env": environment | variables, "cwd": tmp_path, "capture_output": True}
        done = subprocess.run([sys.executable, "-c", code], text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


@pytest.fixture
def stand_in_runtime(tmp_path):
    """Shadows ONNX Runtime with a module that prints what it is told."""
    (tmp_path / "onnxruntime.py").write_text(
        "import os, types\n"
        "print('switch=' + os.environ.get('ORT_DISABLE_TELEMETRY', ''))\n"
        "def disable_telemetry_events(): print('disabled')\n"
        "def InferenceSession(*arguments, **options): print('session')\n"
        "SessionOptions = types.SimpleNamespace\n"
    )


@pytest.fixture
def hub():
    """A hub on loopback that serves `{}` as every file. Yields its address and its log."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["User-Agent"]))
            self.send_response(200)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", hashlib.sha256(b"{}").hexdigest())
            self.send_header("Content-Length", "2")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@pytest.mark.parametrize("shell", [{}, {"ORT_DISABLE_TELEMETRY": "0"}])
def test_the_switch_is_set_before_onnx_runtime_loads(python, stand_in_runtime, shell):
    assert python("import scenequery.features.backbones.networks", **shell) == ["switch=1"]


def test_a_runtime_that_was_loaded_first_is_silenced_before_it_sees_a_graph(
    python, stand_in_runtime
):
    code = "import onnxruntime, scenequery.features.backbones.networks as n; n.open_session(b'')"
    assert python(code) == ["switch=", "disabled", "session"]


@pytest.mark.parametrize("first", ["", "from huggingface_hub import hf_hub_download"])
def test_the_hub_is_asked_only_for_the_pinned_file_and_only_once(python, hub, first):
    address, requests = hub
    assert python(first + FETCH, HF_ENDPOINT=address, AI_AGENT="some-agent") == ["{}"]
    assert {path for path, _ in requests} == {f"/owner/network/resolve/{REVISION}/config.json"}
    assert not any("agent/" in user_agent for _, user_agent in requests)
    requests.clear()
    assert python(first + FETCH, HF_ENDPOINT=address) == ["{}"]
    assert requests == []


def test_a_search_opens_no_socket_and_writes_only_in_our_folders(python, user, photos, backbone):
    backbone("mobilenet")
    checkpoint = BACKBONES["mobilenet"].checkpoint
    weights = os.environ.get("SCENEQUERY_WEIGHTS") or str(
        download(checkpoint.repository, checkpoint.revision, FILE_NAME).parent
    )
    code = f"""
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(9)
sys.addaudithook(refuse)
scenequery.search({str(photos)!r}, "sky")
"""
    python(
        SWITCHED_OFF + code, SCENEQUERY_WEIGHTS=weights, SCENEQUERY_HOME=str(user / "scenequery")
    )
    written = [path.relative_to(user) for path in user.rglob("*") if path.is_file()]
    assert written and [path for path in written if "scenequery" not in path.parts] == []


def test_a_dask_worker_that_we_did_not_start_is_switched_off(environment, photos, model):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as worker:
            try:
                client.wait_for_workers(1, timeout=60)
                before = client.submit(os.getenv, "ORT_DISABLE_TELEMETRY", pure=False).result()
                scenequery.Collection(photos, model).update(scheduler=cluster.scheduler_address)
                after = client.submit(os.getenv, "ORT_DISABLE_TELEMETRY", pure=False).result()
            finally:
                worker.kill()
    assert (before, after) == (None, "1")

"""Hub ids, against a mock Hub on this machine."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "hidden_size": 256,
    "intermediate_size": 512,
    "vocab_size": 1000,
    "max_position_embeddings": 1024,
}
FILES = {
    "/acme/tiny/config.json": CONFIG,
    "/acme/tiny/model.safetensors.index.json": {"metadata": {"total_size": 5_000_000}},
    "/acme/gated/config.json": CONFIG,
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        _, org, name, _, _, file = self.path.split("/", 5)
        self.server.asked.append(file)
        path = f"/{org}/{name}/{file}"
        body = json.dumps(FILES.get(path)).encode()
        if f"/{org}/{name}/config.json" not in FILES:
            status, code = 404, "RepoNotFound"
        elif name == "gated" and self.headers["Authorization"] != "Bearer hush":
            status, code = 401, "GatedRepo"
        else:
            status, code = (200, "") if path in FILES else (404, "EntryNotFound")
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(folder, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(folder / "hf"))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


def test_an_id_is_fetched_once_without_its_weights(hub, command):
    line = "size --model acme/tiny --gpu h100 --json"
    first = command(line).stdout
    assert json.loads(first)["settings"]["weights"] == 5_000_000
    assert set(hub.asked) == {"config.json", "model.safetensors.index.json", "hf_quant_config.json"}
    hub.asked.clear()
    assert command(line).stdout == first
    assert not hub.asked


def test_a_study_fetches_from_its_threads(hub, command):
    command("compare chat.jsonl --model acme/tiny --max-model-len 1024 --gpu h100 --end 1s")


def test_a_gated_model_needs_the_usual_token(hub, command, monkeypatch):
    assert "set HF_TOKEN" in command("size --model acme/gated", status=2).stderr
    monkeypatch.setenv("HF_TOKEN", "hush")
    done = command("size --model acme/gated --json")
    assert "hush" not in done.stdout + done.stderr


def test_an_unknown_id_says_so_unless_a_built_in_model_stands_for_it(hub, command):
    assert "no such model" in command("size --model acme/absent", status=2).stderr
    command("size --model meta-llama/Llama-3.1-8B-Instruct")


def test_nothing_is_asked_offline_or_for_a_path(hub, command, monkeypatch):
    command("size --model acme/tiny.json", status=2)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in command("size --model acme/tiny", status=2).stderr
    assert not hub.asked

"""`run --observed`, on what a real Prometheus has scraped from vLLM's own logger."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    "KVSIM_VLLM" not in os.environ or not shutil.which("prometheus"),
    reason="needs the real vLLM and Prometheus: run tools/test-vllm",
)

# Serves vLLM's metrics, prints the port, and from the date that it reads on logs 20 steps a second.
SERVER = """
import sys, time
from unittest.mock import MagicMock

import prometheus_client
from vllm.config import ObservabilityConfig
from vllm.v1.metrics.loggers import PrometheusStatLogger
from vllm.v1.metrics.stats import IterationStats, SchedulerStats

config = MagicMock(speculative_config=None, kv_transfer_config=None, ec_transfer_config=None,
                   lora_config=None, watermark_config=None)
config.model_config.configure_mock(served_model_name="m", max_model_len=4096, is_diffusion=False)
config.observability_config = ObservabilityConfig()
logger = PrometheusStatLogger(config)
server, _ = prometheus_client.start_http_server(0, addr="127.0.0.1")
print("port", server.server_port, flush=True)

start = float(sys.stdin.readline())
for step in range(400):
    time.sleep(max(0, start + step / 20 - time.time()))
    scheduler = SchedulerStats(num_running_reqs=2, num_waiting_reqs=0, kv_cache_usage=0.25)
    scheduler.prefix_cache_stats.queries, scheduler.prefix_cache_stats.hits = 32, 16
    iteration = IterationStats()
    iteration.num_generation_tokens = 2
    iteration.prompt_token_stats.total = 32
    logger.record(scheduler, iteration)
"""

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def ask(address, path, **query):
    with DIRECT.open(f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(query)}") as reply:
        return reply.read()


def await_first_scrape(address):
    for _ in range(600):
        with contextlib.suppress(OSError):
            if json.loads(ask(address, "query", query="up == 1"))["data"]["result"]:
                return
        time.sleep(0.1)
    pytest.fail("Prometheus scraped nothing")


def test_the_manuals_query_gives_every_metric(kvsim, root, tmp_path):
    query = re.search("'query=(.*)'", (root / "docs/observed.md").read_text())[1]
    python = Path(os.environ["KVSIM_VLLM"], "bin/python")
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    address = free_address()
    with running(python, "-c", SERVER, env=offline, **pipes) as server:
        port = next(line.split()[1] for line in server.stdout if line.startswith("port "))
        job = {"job_name": "vllm", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        config = {"global": {"scrape_interval": "100ms"}, "scrape_configs": [job]}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
        with running("prometheus", *flags, f"--web.listen-address={address}", cwd=tmp_path):
            await_first_scrape(address)
            start = time.time()
            print(start, file=server.stdin, flush=True)
            time.sleep(7)
            reply = ask(address, "query_range", query=query, start=start + 1, end=start + 6, step=1)
    (tmp_path / "metrics.json").write_bytes(reply)

    # The same load: a request of two steps starts in each step, and hits half of its prompt.
    trace = kvsim.trace(*((32, 2, 50 * i, [0, i + 1]) for i in range(100)))
    engine = ("--model", "llama-3.1-8b", "--block-size", 16, "--num-gpu-blocks-override", 17)
    steps = (
        "--step-time",
        "linear:50000000,0,0",
        "--no-async-scheduling",
        "--trace-block-size",
        16,
    )
    observed = kvsim.json("run", trace, *engine, *steps, "--observed", "metrics.json")["observed"]
    assert len(observed) == 7
    assert observed["kv_cache_usage"]["measured"] == pytest.approx(0.25)
    assert {name: of["error"] for name, of in observed.items() if abs(of["error"]) > 0.1} == {}

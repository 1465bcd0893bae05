"""The HTML reports, in headless Chromium."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

POOL = ("--kv-cache-memory-bytes", "4GiB")
MARKUP = "<!--<script><img src=x onerror=alert(1)>&\"'{{data}}<"

# Uses the page as a reader would, and leaves what it saw in an element.
READER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const canvas = all(".plot").at(-1).querySelectorAll("canvas")[1];
const box = canvas.getBoundingClientRect();
const mouse = (type, share) => canvas.dispatchEvent(new MouseEvent(type, {
  bubbles: true, clientX: box.left + box.width * share, clientY: box.top + 20 }));
const axes = () => all(".plot").map((plot) =>
  [...plot.querySelectorAll(".dygraph-axis-label-x")].map((label) => label.textContent).join());
mouse("mousemove", 0.5);
const colours = (plot) => {
  const chart = plot.querySelector("canvas");
  const { data } = chart.getContext("2d").getImageData(0, 0, chart.width, chart.height);
  return data.filter((blue, i) => i % 4 === 2 && Math.abs(blue - data[i - 2]) > 60).length;
};
const seen = {
  coloured: colours(all(".plot")[0]),
  text: document.querySelector("main").innerText,
  hovered: all(".legend .caption").map((caption) => caption.textContent),
  axes: axes(),
  images: document.images.length,
  fetched: performance.getEntriesByType("resource").length,
  background: getComputedStyle(document.body).backgroundColor,
};
mouse("mousedown", 0.4); mouse("mousemove", 0.6); mouse("mouseup", 0.6);
setTimeout(() => document.body.replaceChildren(
  element("output", "", JSON.stringify({ ...seen, zoomed: axes() }))), 100);
</script></body>"""


def browse(page, dark=False):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    page.write_text(page.read_text().replace("</body>", READER))
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--enable-logging=stderr"]
    flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags += [
        "--disable-quic",
        "--window-size=1300,2400",
        "--virtual-time-budget=1000",
        "--dump-dom",
    ]
    flags += [f"--user-data-dir={page.parent}/profile", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--blink-settings=preferredColorScheme={0 if dark else 1}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [chromium, *flags, page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    # A request that the page's own policy blocks is logged here too.
    assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
    return json.loads(html.unescape(re.search("<output>(.*)</output>", done.stdout)[1]))


def page_data(page):
    return json.loads(re.search('id="data">(.*?)</script>', page.read_text())[1])


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (
            ("run", "--model", "gpt-oss-20b", *POOL),
            ["Out of window", "Capacity", "Saved by sharing"],
        ),
        (("run", "--replicas", 2, "--kv-offloading-size", 4, *POOL), ["Host tier", "2 replicas"]),
        (("compare",), ["Side by side", "Kernel speed", "Logical payload"]),
        (("fit", "--require", "preemptions.total == 0"), ["is the least", "Logical payload"]),
        (("curve", "--block-size", "64,128"), ["LRU, block 64", "cache size (GiB)"]),
    ],
)
def test_a_page_draws_hovers_and_zooms_offline_and_markup_stays_text(kvsim, root, command, words):
    trace = kvsim.folder / MARKUP / "script>.jsonl"
    trace.parent.mkdir()
    shutil.copy(root / "traces/chat.jsonl", trace)
    kvsim(command[0], trace, "--model", "llama-3.1-8b", *command[1:], "--html", "page.html")
    dark = command[0] == "compare"
    seen = browse(kvsim.folder / "page.html", dark)
    assert [word for word in [*words, str(trace)] if word not in seen["text"]] == []
    assert not re.search("undefined|NaN", seen["text"])
    assert seen["coloured"] > 100
    assert (seen["images"], seen["fetched"]) == (0, 0)
    assert seen["background"] == ("rgb(18, 22, 27)" if dark else "rgb(255, 255, 255)")
    assert re.search(r"\d", seen["hovered"][-1])
    moved = sum(before != after for before, after in zip(seen["axes"], seen["zoomed"], strict=True))
    assert moved == seen["hovered"].count(seen["hovered"][-1])


@pytest.mark.parametrize(
    "command",
    [
        ("run", "--engine", "sglang", "--block-size", 16, "--slo", "ttft=2s,tpot=50ms", *POOL),
        ("compare", "--async-scheduling", "true,false", "--repeats", 1),
        ("fit", "--require", "preemptions.total == 0", "steps > 1", "--step-time", "fixed:5,1"),
        ("curve", "--capacity", "1GiB,2GiB"),
    ],
)
def test_the_pages_command_repeats_the_result(kvsim, root, command):
    base = (command[0], root / "traces/chat.jsonl", "--model", "llama-3.1-8b", *command[1:])
    first = kvsim.json(*base, "--html", "page.html")
    line = page_data(kvsim.folder / "page.html")["sections"][-1]["command"]
    again = kvsim.json(*shlex.split(line)[1:])
    keys = {"ledger", "latency", "runs", "probes", "points"} & first.keys()
    assert keys
    assert {key: again[key] for key in keys} == {key: first[key] for key in keys}


@pytest.mark.parametrize(
    "command",
    [("run", "--interval", "2ms"), ("compare", "--seed", ",".join(map(str, range(40))))],
)
def test_a_page_stays_under_2_mb(kvsim, root, command):
    trace = root / "traces/chat.jsonl"
    kvsim(command[0], trace, "--model", "llama-3.1-8b", *command[1:], "--html", "page.html")
    assert (kvsim.folder / "page.html").stat().st_size < 2_000_000

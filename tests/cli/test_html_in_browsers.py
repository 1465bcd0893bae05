"""The HTML reports, used with a mouse, fingers and keys. Each browser starts once."""

import re
import shutil

import browsers
import pytest

LLAMA = ("--model", "llama-3.1-8b", "--gpu", "h100")
POOL = ("--kv-cache-memory-bytes", "4GiB")
MARKUP = "<!--<script><img src=x onerror=alert(1)>&\"'{{data}}<"
PHONE = {"width": 390, "height": 700}

# With blocks of 16 and 5 usable, the second of the last two requests is preempted, once.
ONE_PREEMPTION = [(16, 1, 0), (30, 30, 1000), (30, 30, 1000), (16, 1, 3000)]
TINY_POOL = ("--block-size", 16, "--num-gpu-blocks-override", 6, "--step-time", "fixed:10,10")


@pytest.fixture(scope="module", params=[browsers.chromium, browsers.firefox])
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as started:
        yield started


class Reader:
    """A page in the browser."""

    def __init__(self, browser, kvsim):
        self.browser = browser
        self.kvsim = kvsim

    def open(self, *command, **size):
        """Returns the command's JSON."""
        result = self.kvsim.json(*command, "--html", "page.html")
        self.browser.open(self.kvsim.folder / "page.html", **size)
        self.browser.point((0, 0))
        return result

    def chart(self, name="The ledger over time"):
        """Scrolls to a chart. Returns a function from shares of its width and height to a place."""
        self.frame = f"""document.querySelector('.frame[aria-label="{name}"]')"""
        self.browser.read(f"{self.frame}.scrollIntoView({{ block: 'center' }})")
        box = self.browser.read(f"{self.frame}.getBoundingClientRect()")
        return lambda x, y=0.5: (box["left"] + x * box["width"], box["top"] + y * box["height"])

    def legend(self):
        """Of the last chart: its heading, and each series' value by name."""
        legend = f"{self.frame}.closest('.plot').querySelector('.legend')"
        heading, entries = self.browser.read(f"""[{legend}.firstChild.textContent,
            all('.entry', {legend}).map((row) => [...row.children].map((c) => c.textContent))]""")
        return heading, {name: value for _, name, value, _ in entries}

    def time_axes(self):
        labels = "all('.dygraph-axis-label-x', plot).map((label) => label.textContent)"
        return self.browser.read(f"all('.timeline-section .plot').map((plot) => {labels})")

    def is_zoomed(self):
        return self.browser.read("all('.reset').some((button) => !button.hidden)")

    def first_screen(self):
        above = "(part) => part.getBoundingClientRect().bottom <= innerHeight"
        return " ".join(self.browser.read(f"all('p, dd').filter({above}).map((p) => p.innerText)"))


@pytest.fixture
def reader(browser, kvsim):
    yield Reader(browser, kvsim)
    # A request that the page's own policy blocks is logged here too.
    assert browser.console == []


@pytest.fixture
def chat(root):
    return ("run", root / "traces/chat.jsonl", *LLAMA, *POOL, "--request-rate", 4)


def in_bytes(text):
    number, unit = text.replace(",", "").split()
    return float(number) * 1024 ** ["B", "KiB", "MiB", "GiB"].index(unit)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (("run", "--replicas", 2, "--kv-offloading-size", 4, *POOL), ["CPU offload", "busiest"]),
        (("compare", "--repeats", 0), ["Logical payload"]),
        (("fit", "--require", "preemptions.total == 0", "--repeats", 0), ["The limit"]),
        (("curve", "--block-size", "64,128"), ["LRU, block 64"]),
    ],
)
def test_a_page_draws_offline_on_a_phone_and_markup_stays_text(reader, root, command, words):
    trace = reader.kvsim.folder / MARKUP / "script>.jsonl"
    trace.parent.mkdir()
    shutil.copy(root / "traces/rag.jsonl", trace)
    reader.open(command[0], trace, "--model", "llama-3.1-8b", *command[1:], **PHONE)
    seen = reader.browser.read("""{
        text: document.querySelector("main").innerText,
        pixels: all(".frame canvas").slice(0, 1).map((canvas) => new Set(new Uint32Array(
            canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer,
        )).size),
        extras: document.images.length + performance.getEntriesByType("resource").length,
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    }""")
    assert [word for word in [*words, str(trace)] if word not in seen["text"]] == []
    assert not re.search("undefined|NaN", seen["text"])
    assert seen["pixels"][0] > 10
    assert (seen["extras"], seen["overflow"]) == (0, 0)


def test_the_first_screen_of_a_run_states_its_answer(reader, chat):
    run = reader.open(*chat, "--replicas", 2, "-tp", 2, **PHONE)
    text = reader.first_screen()
    payload = 1 - run["ledger"]["mean"]["physical_waste_fraction"]
    assert f"Payload is {payload:.1%} of the allocated bytes. The largest waste is rounding" in text
    assert "llama-3.1-8b on 4 x h100 in 2 replicas" in text
    assert "summed over the 2 replicas" in text
    peak = re.search(r"peaks at (\S+ \w+) .*? at (\S+ \w+)\.", text)
    assert in_bytes(peak[1]) == pytest.approx(run["ledger"]["peak"]["allocated_bytes"], rel=0.005)
    assert reader.browser.read("all('.mark')[0].innerText") == f"peak {peak[1]} at {peak[2]}"


def test_the_bands_add_up_to_the_allocated_bytes_where_shared_blocks_hold_waste(reader, root):
    gemma = ("--model", "gemma-3-27b", "--gpu", "h200", "--disable-hybrid-kv-cache-manager")
    run = reader.open("run", root / "traces/agent.jsonl", *gemma, "--rate-scale", 5)
    place = reader.chart()

    def waste_share():
        shown = {name: in_bytes(value) for name, value in reader.legend()[1].items()}
        waste = shown["Rounding"] + shown["Out of window"]
        assert shown["Payload stored"] + waste == pytest.approx(shown["Allocated"], rel=0.01)
        assert shown["Payload stored"] > 0
        return waste / shown["Allocated"]

    figure = run["ledger"]["mean"]["physical_waste_fraction"]
    assert waste_share() == pytest.approx(figure, rel=0.01)
    assert f"{figure:.1%}" in reader.browser.read("all('.figures b').map((b) => b.innerText)")
    reader.browser.point(place(0.3))
    waste_share()


def test_both_halves_of_a_bar_read_out_that_bar(reader):
    reader.open("run", reader.kvsim.trace(*ONE_PREEMPTION), *LLAMA, *TINY_POOL)
    place = reader.chart("Preemptions")
    left, right = reader.browser.read(f"""((canvas) => {{
        const {{ width, height }} = canvas;
        const row = canvas.getContext("2d").getImageData(0, height / 2, width, 1).data;
        const isRed = Array.from({{ length: width }}, (_, x) => row[4 * x] - row[4 * x + 2] > 150);
        return [isRed.indexOf(true) + 2, isRed.lastIndexOf(true) - 1].map((x) => x / width);
    }})({reader.frame}.querySelector("canvas"))""")
    for share, count in [(left, "1"), (right, "1"), (right + 0.01, "0")]:
        reader.browser.point(place(share))
        assert reader.legend()[1] == {"Preemptions": count}


def test_a_warm_up_is_shaded_and_left_out_of_the_charts_figures(reader, chat):
    run = reader.open(*chat, "--warmup", "60s")
    cards = reader.browser.read("all('.figures b').map((b) => b.innerText)")
    reader.chart()
    assert reader.legend()[1]["Peak allocated"] == cards[0]
    reader.chart("Prompt tokens")
    assert reader.legend()[1]["Hit"] == cards[2] == f"{run['prefix']['hit_rate']:.1%}"
    assert reader.browser.read("all('.shade').length") == len(reader.time_axes())


def test_a_mouse_zooms_and_pans_all_charts_and_resets_them(reader, chat):
    reader.open(*chat)
    place, browser = reader.chart(), reader.browser
    whole = reader.time_axes()
    for _ in range(3):
        browser.drag(place(0.5), place(0.52), place(0.55))
        deep = reader.time_axes()
    assert deep == [deep[0]] * len(deep) != whole
    assert len(set(deep[0])) == len(deep[0]) > 2

    browser.drag(place(0.8), place(0.5), place(0.2), holding=browsers.SHIFT)
    moved = reader.time_axes()
    assert moved == [moved[0]] * len(moved)
    assert float(moved[0][0].split()[0]) > float(deep[0][0].split()[0])

    browser.drag(place(0.5), times=2)
    assert reader.time_axes() == whole


def test_a_change_of_theme_keeps_the_view(reader, chat):
    if reader.browser.name == "firefox":
        pytest.skip("Firefox has no WebDriver command that changes the theme")
    reader.open(*chat)
    place = reader.chart()
    reader.browser.drag(place(0.3), place(0.5))
    zoomed = reader.time_axes()
    picture = "all('canvas')[0].toDataURL()"
    light = reader.browser.read(picture)
    with reader.browser.dark_theme():
        assert reader.time_axes() == zoomed
        assert reader.browser.read(picture) != light


def test_keys_read_zoom_and_reset_and_so_does_the_button(reader, chat):
    reader.open(*chat)
    reader.chart()
    browser = reader.browser
    browser.read(f"{reader.frame}.focus()")
    browser.press(browsers.RIGHT)
    first = reader.legend()[0]
    browser.press(browsers.RIGHT)
    assert first.startswith("0.0 to")
    assert reader.legend()[0].split()[0] == first.split()[2]

    browser.press("+")
    assert reader.is_zoomed()
    browser.press(browsers.ESCAPE)
    assert not reader.is_zoomed()
    browser.press("+")
    button = browser.read("all('.reset')[0].getBoundingClientRect()")
    browser.drag((button["left"] + 9, button["top"] + 9))
    assert not reader.is_zoomed()


def test_fingers_read_zoom_reset_and_scroll(reader, chat):
    reader.open(*chat, **PHONE)
    place, browser = reader.chart(), reader.browser
    browser.touch([place(0.5)])
    assert re.fullmatch(r"[\d.]+ to [\d.]+ s", reader.legend()[0])

    browser.touch([place(0.5), place(0.4), place(0.3)], [place(0.6), place(0.7), place(0.9)])
    assert reader.is_zoomed()
    browser.touch([place(0.5)], times=2)
    assert not reader.is_zoomed()

    whole, top = reader.time_axes(), browser.read("scrollY")
    browser.touch([place(0.5, y) for y in (0.9, 0.7, 0.5, 0.3, 0.1)])
    assert reader.time_axes() == whole
    assert browser.read(f"getComputedStyle({reader.frame}).touchAction") == "pan-y"
    # Firefox hands simulated fingers to the page, but does not scroll by them.
    assert browser.name == "firefox" or browser.read("scrollY") > top


def test_a_wide_table_keeps_its_first_column_and_hints_at_more(reader, chat):
    reader.open(*chat, "--replicas", 2, **PHONE)
    hinted = "all('.table').filter((table) => table.firstChild.offsetHeight > 0).at(-1)"
    lefts = f"all('th', {hinted}).slice(0, 2).map((cell) => cell.getBoundingClientRect().left)"
    before = reader.browser.read(lefts)
    reader.browser.read(f"{hinted}.lastChild.scrollBy(100, 0)")
    assert reader.browser.read(lefts) == pytest.approx([before[0], before[1] - 100], abs=1)

"""What only the Python package reads: text through a real tokenizer, and Parquet."""

import datetime
import json
import runpy
from pathlib import Path

import pytest

import kvsim

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT_LOG = runpy.run_path(str(Path(__file__).parents[2] / "tools/chat_log.py"))


@pytest.fixture(scope="module")
def count():
    transformers = pytest.importorskip("transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    except OSError:
        pytest.skip(f"{MODEL} cannot be downloaded")

    def tokens(messages, is_prompt):
        text = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=is_prompt
        )
        return len(tokenizer.encode(text if is_prompt else text.removesuffix("\n")))

    return tokens


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def hit_rate(log, **reading):
    return kvsim.run(log, model="llama-3.1-8b", block_size=16, **reading).summary["prefix"][
        "hit_rate"
    ]


@pytest.mark.parametrize(
    "kind",
    [{"turns": 1}, {"turns": 4, "has_timestamp": True}, {"turns": 4, "is_agent": True}],
    ids=str,
)
def test_text_alone_is_within_two_points_of_the_tokenizer(count, tmp_path, kind):
    rows = CHAT_LOG["ChatLog"](sessions=12, **kind).rows(CHAT_LOG["manual_sentences"](), count)
    log = write(tmp_path / "log.jsonl", rows)
    exact = hit_rate(log, tokenizer=MODEL)
    assert exact > 0.1
    assert hit_rate(log) == pytest.approx(exact, abs=0.02)


def test_the_tokenizer_gives_the_counts_that_a_log_lacks(count, tmp_path):
    rows = list(CHAT_LOG["ChatLog"](sessions=2).rows(CHAT_LOG["manual_sentences"](), count))
    usage = [row["response"].pop("usage") for row in rows]
    stats = kvsim.stats(write(tmp_path / "log.jsonl", rows), tokenizer=MODEL).summary
    assert stats["input_tokens"] == sum(counts["prompt_tokens"] for counts in usage)
    assert stats["output_tokens"] == sum(counts["completion_tokens"] for counts in usage)


@pytest.mark.parametrize("is_nested", [False, True])
def test_parquet_is_read(tmp_path, is_nested):
    pyarrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    rows = []
    for second, prompt in ((0, 900), (4, 1200)):
        usage = {"prompt_tokens": prompt, "completion_tokens": 5}
        time = datetime.datetime(2026, 3, 14, 14, 5, second, tzinfo=datetime.UTC)
        rows.append({"start_time": time, **({"usage": usage} if is_nested else usage)})
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "log.parquet")
    stats = kvsim.stats(tmp_path / "log.parquet").summary
    assert (stats["input_tokens"], stats["span_s"]) == (2100, 4)

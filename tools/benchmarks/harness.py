"""Runs and times commands. Every subject gets one Bench."""

import functools
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KVSIM = os.environ.get("KVSIM", str(ROOT / "build/kvsim"))
PEERS = Path(os.environ.get("KVSIM_PEERS", ROOT / "build/peers")) / "bin"

POOL_TOKENS = 524_288
LEAST_SECONDS = 1  # that a command is repeated for

Word = str | int | Path
Timer = Callable[[], float]  # does the work once, and returns the seconds that it took


def engine(block_size: int = 16, pool_tokens: int = POOL_TOKENS) -> list[Word]:
    """The flags of the engine that kvsim and the peer both simulate."""
    return [
        *("--model", "llama-3.1-8b", "--step-time", "fixed:50,10", "--max-num-seqs", 256),
        *("--block-size", block_size, "--num-gpu-blocks-override", pool_tokens // block_size + 1),
    ]


def output(*command: Word, status: int = 0) -> str:
    """Standard output. Any exit status but `status` ends the benchmark."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise SystemExit(f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def timed(work: Callable[[], object]) -> Timer:
    def timer() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return timer


def kvsim(*arguments: Word, status: int = 0) -> Timer:
    """The whole process, from its start to its exit."""
    return timed(functools.partial(output, KVSIM, *arguments, status=status))


def aisimulate(
    trace: Path,
    block_size: int = 16,
    pool_tokens: int = POOL_TOKENS,
    replicas: int = 1,
    flags: Sequence[str] = (),
) -> Timer:
    """The peer's replay call alone."""
    script = Path(__file__).with_name("aisimulate_replay.py")
    command = (PEERS / "python", script, trace, block_size, pool_tokens, replicas)
    return lambda: float(output(*command, *flags))


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    runs: int

    @property
    def mooncake(self) -> Path:
        return self.data / "traces/mooncake/conversation_trace.jsonl"

    def hour(self, *flags: Word) -> Timer:
        """`kvsim run` on the Mooncake hour, with the usual engine."""
        return kvsim("run", self.mooncake, *engine(), *flags)

    def bests(self, *timers: Timer) -> Sequence[float]:
        """Each timer's best. They take turns, so a change in the machine's speed touches all."""
        samples: list[list[float]] = [[] for _ in timers]
        for turn in range(1, self.runs + 1):
            for timer, seconds in zip(timers, samples, strict=True):
                while len(seconds) < turn or sum(seconds) < LEAST_SECONDS * turn / self.runs:
                    seconds.append(timer())
        return [min(seconds) for seconds in samples]

    def peak_mib(self, *arguments: Word) -> float:
        """kvsim's largest resident set. A direct child would inherit Python's as a floor."""
        report = self.scratch / "rss"
        output("time", "--format=%M", f"--output={report}", KVSIM, *arguments)
        return int(report.read_text()) / 1024

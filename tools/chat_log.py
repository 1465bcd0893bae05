"""Writes a gateway's log of made-up conversations, for the tests, the benchmark and traces/.

The sentences are drawn from the manual that comes with Python, so they are real English.
"""

import argparse
import datetime
import json
import random
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pydoc_data.topics import topics
from typing import Any

Json = dict[str, Any]

START = datetime.datetime(2026, 3, 14, 14, tzinfo=datetime.UTC)
TENANTS = ("support", "search", "billing")


def manual_sentences() -> list[str]:
    prose = " ".join(" ".join(topics.values()).split())
    return re.findall(r"[A-Z][A-Za-z0-9 ,;'()-]{30,200}\.", prose)


def own_sentences() -> list[str]:
    """A few thousand that are the project's own, for a log that is kept in it."""
    subjects = ("The order", "Your invoice", "The last payment", "Our courier", "The account")
    verbs = ("was checked", "is on hold", "has been updated", "could not be found", "is confirmed")
    reasons = ("after a review", "at your request", "by the billing team", "as the policy says")
    return [
        f"{subject} {verb} {reason} on day {day}."
        for subject in subjects
        for verb in verbs
        for reason in reasons
        for day in range(1, 29)
    ]


def words_in(messages: Sequence[Json], _is_prompt: bool) -> int:
    """Stands in for a tokenizer."""
    return sum(4 + len(message["content"].split()) * 5 // 4 for message in messages)


@dataclass(frozen=True)
class ChatLog:
    sessions: int = 60
    turns: int = 5
    is_agent: bool = False  # after the first turn, tools' results come in place of questions
    has_timestamp: bool = False  # early in the system prompt
    seed: int = 0

    def rows(
        self,
        sentences: Sequence[str],
        count: Callable[[Sequence[Json], bool], int] = words_in,
    ) -> Iterator[Json]:
        """`count` gives the tokens of messages, with or without the opening of the reply."""
        draw = random.Random(self.seed)

        def text(low: int, high: int) -> str:
            return " ".join(draw.choices(sentences, k=draw.randint(low, high)))

        systems = [(text(8, 12), text(30, 50)) for _ in TENANTS]
        for session in range(self.sessions):
            tenant = draw.randrange(len(TENANTS))
            time = START + datetime.timedelta(seconds=draw.uniform(0, 10 * self.sessions))
            history: list[Json] = []
            for turn in range(self.turns):
                clock = f" The time is {time:%Y-%m-%d %H:%M:%S}. " if self.has_timestamp else " "
                if self.is_agent and turn > 0:
                    found = [{"id": draw.randrange(10**6), "text": text(1, 3)} for _ in range(4)]
                    history.append({"role": "tool", "content": json.dumps(found)})
                else:
                    history.append({"role": "user", "content": text(1, 4)})
                messages = [{"role": "system", "content": clock.join(systems[tenant])}, *history]
                reply = {"role": "assistant", "content": text(2, 10)}
                prompt = count(messages, True)
                usage = {
                    "prompt_tokens": prompt,
                    "completion_tokens": count([*messages, reply], False) - prompt,
                }
                yield {
                    "timestamp": time.isoformat(timespec="milliseconds"),
                    "request_id": f"req-{session}-{turn}",
                    "session_id": f"chat-{session}",
                    "tenant": TENANTS[tenant],
                    "request": {"messages": messages},
                    "response": {"choices": [{"index": 0, "message": reply}], "usage": usage},
                }
                history.append(reply)
                time += datetime.timedelta(seconds=draw.uniform(8, 30))


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes traces/gateway.jsonl, uncompressed.")
    parser.parse_args()
    rows = ChatLog(has_timestamp=True).rows(own_sentences())
    for row in sorted(rows, key=lambda row: row["timestamp"]):
        sys.stdout.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    main()

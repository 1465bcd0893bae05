"""Logs a server's requests and responses for kvsim: `vllm serve --middleware capture.Capture`."""

import json
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

Event = dict[str, Any]
PATHS = ("/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages")


class Capture:
    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self.app = app
        self.log = Path("requests.jsonl")
        self.log.touch(mode=0o600)  # it holds what users wrote

    async def __call__(self, scope: Event, receive: Any, send: Any) -> None:
        if scope.get("path") not in PATHS:
            await self.app(scope, receive, send)
            return
        row: Event = {"start_time": time.time()}
        request, response = bytearray(), bytearray()

        async def receive_and_keep() -> Any:
            event = await receive()
            request.extend(event.get("body", b""))
            return event

        async def send_and_keep(event: Event) -> None:
            row.setdefault("status", event.get("status"))
            response.extend(event.get("body", b""))
            await send(event)

        try:
            await self.app(scope, receive_and_keep, send_and_keep)
        finally:
            row["end_time"] = time.time()
            row["request"] = request.decode(errors="replace")
            row["response"] = response.decode(errors="replace")
            with self.log.open("a") as log:
                log.write(json.dumps(row) + "\n")

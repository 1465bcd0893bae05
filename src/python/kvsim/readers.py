"""What the trace reader leaves to Python's libraries: tokenizers, and Parquet."""

from __future__ import annotations

import functools
import importlib
import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from kvsim import _core

# Role, content, reasoning, calls as (name, id, arguments), and the id of the call that it answers.
Message: TypeAlias = tuple[str, str, str, list[tuple[str, str, str]], str]


def _library(name: str, purpose: str, packages: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise _core.Error(f"{purpose} needs more packages: pip install {packages}") from None


class ChatTokenizer:
    """Renders a request with a model's chat template, and tokenises it as its server would."""

    def __init__(self, name: str) -> None:
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # no word of a missing PyTorch
        transformers = _library("transformers", "--tokenizer", "transformers jinja2")
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise _core.Error(f"--tokenizer {name}: {str(error).splitlines()[0]}") from None
        # Text before a special token is tokenised by itself, unless the token strips it. So each
        # message of a history need be tokenised only once.
        marks = [
            re.escape(token.content)
            for token in self._tokenizer.added_tokens_decoder.values()
            if token.special and not (token.lstrip or token.rstrip or token.single_word)
        ]
        self._before_mark = re.compile(f"(?={'|'.join(marks)})") if marks else None
        self._cached_ids = functools.lru_cache(maxsize=1 << 15)(self._ids)

    def __call__(
        self, messages: list[Message], tools: list[str], reply: Message | None
    ) -> tuple[list[int], list[int]]:
        """The ids of the prompt, and of the reply."""
        if not messages[0][0]:
            return self._tokenizer.encode(messages[0][1]), self._ids(reply[1]) if reply else []
        history = [_message(*message) for message in messages]
        definitions = [_tool(tool) for tool in tools] or None
        prompt = self._render(history, definitions, add_generation_prompt=True)
        if reply is None:
            return self._prompt_ids(prompt), []
        whole = self._render([*history, _message(*reply)], definitions)
        # A template may leave out some of what the model generated.
        generated = whole.removeprefix(prompt)
        if not whole.startswith(prompt) or reply[2].strip() not in generated:
            generated = reply[2] + reply[1]
        generated += "".join(name + text for name, _, text in reply[3] if name not in generated)
        ids = self._ids(generated)
        end = self._tokenizer.eos_token_id
        if end in ids[-3:]:
            ids = ids[: len(ids) - ids[::-1].index(end)]
        return self._prompt_ids(prompt), ids

    def _render(self, messages: list[dict[str, Any]], tools: Any, **options: bool) -> str:
        if not self._tokenizer.chat_template:
            raise _core.Error("--tokenizer names a model with no chat template")
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    messages, tools=tools, tokenize=False, **options
                )
            )
        except Exception as error:  # a template may raise anything, and may quote the text
            raise _core.Error(
                f"the chat template refuses these messages ({type(error).__name__})"
            ) from None

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False)
        return ids

    def _prompt_ids(self, prompt: str) -> list[int]:
        ids: list[int] = []
        for part in self._before_mark.split(prompt) if self._before_mark else [prompt]:
            ids += self._cached_ids(part)
        return ids


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _message(
    role: str, content: str, reasoning: str, calls: list[tuple[str, str, str]], answers: str
) -> dict[str, Any]:
    message: dict[str, Any] = {"role": role, "content": content}
    if reasoning:
        message |= {"reasoning_content": reasoning, "reasoning": reasoning}
    if answers:
        message["tool_call_id"] = answers
    if calls:
        message["tool_calls"] = [
            {
                "id": id_,
                "type": "function",
                "function": {"name": name, "arguments": _json_or_text(text)},
            }
            for name, id_, text in calls
        ]
    return message


def _tool(text: str) -> dict[str, Any]:
    """A tool of any API, in the form of OpenAI's chat API, which templates expect."""
    tool = _json_or_text(text)
    if not isinstance(tool, dict):
        tool = {"name": str(tool)}
    tool = tool.get("tool", tool)
    if "json_schema" in tool:
        schema = tool["json_schema"]
        return _tool(schema if isinstance(schema, str) else json.dumps(schema))
    if "function" in tool:
        return dict(tool)
    function = {key: tool[key] for key in ("name", "description", "parameters") if key in tool}
    if "input_schema" in tool:
        function["parameters"] = tool["input_schema"]
    return {"type": "function", "function": function}


def open_parquet(path: str) -> Callable[[], bytes]:
    """Each call of the result gives more of the table as text, and then nothing."""
    parquet = _library("pyarrow.parquet", f"{path}: Parquet", "pyarrow")
    chunks = _table_chunks(parquet, path)
    return lambda: next(chunks, b"")


def _table_chunks(parquet: Any, path: str) -> Iterator[bytes]:
    pyarrow = importlib.import_module("pyarrow")
    csv = importlib.import_module("pyarrow.csv")
    table = parquet.ParquetFile(path)
    # Arrow writes CSV many times as fast as Python writes JSON, but only of plain columns.
    kinds = [field.type for field in table.schema_arrow]
    is_flat = not any(pyarrow.types.is_nested(kind) or "binary" in str(kind) for kind in kinds)
    encode = json.JSONEncoder(default=_plain_value, ensure_ascii=False).encode
    for number, batch in enumerate(table.iter_batches(batch_size=16_384 if is_flat else 256)):
        if is_flat:
            text = pyarrow.BufferOutputStream()
            csv.write_csv(batch, text, csv.WriteOptions(include_header=number == 0))
            yield text.getvalue().to_pybytes()
        else:
            rows = batch.to_pylist(maps_as_pydicts="lossy")
            # NaN, which is not equal to itself, is how pandas writes "no value".
            known = ({key: cell for key, cell in row.items() if cell == cell} for row in rows)
            yield "".join(f"{encode(row)}\n" for row in known).encode()


def _plain_value(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

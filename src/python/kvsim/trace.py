"""Traces that are read once and used many times."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from kvsim import _core
from kvsim.session import Session, listed

if TYPE_CHECKING:
    import pandas as pd

Paths: TypeAlias = "str | os.PathLike[str] | Iterable[str | os.PathLike[str]]"
TraceLike: TypeAlias = "Paths | Trace | pd.DataFrame"


READING = [name.replace("-", "_") for name in _core.reading_settings()]


def path_texts(paths: Paths) -> list[str]:
    return [os.fspath(path) for path in listed(paths)]


class Trace:
    """Immutable. Keywords are the settings that say how to read it, such as `time_unit`."""

    def __init__(self, paths: Paths, **reading: Any) -> None:
        """Reads files or folders in any format that kvsim knows."""
        self.reading = reading
        self.native = _core.load_trace(path_texts(paths), _reading_texts(reading))

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **reading: Any) -> Trace:
        """Columns are recognised by their names, as a file's are, or named by `columns`."""
        rows = frame.to_json(
            orient="records", lines=True, date_format="iso", date_unit="ns", double_precision=15
        )
        return cls._from_lines([rows], reading)

    @classmethod
    def from_arrays(
        cls,
        prompt: Iterable[int],
        output: Iterable[int],
        time: Iterable[float] | None = None,
        *,
        hash_ids: Iterable[Iterable[int]] | None = None,
        session: Iterable[int | str] | None = None,
        tenant: Iterable[int | str] | None = None,
        priority: Iterable[int] | None = None,
        max_tokens: Iterable[int] | None = None,
        time_unit: str = "s",
        **reading: Any,
    ) -> Trace:
        """Each array has an entry for each request."""
        arrays = {
            "input_length": prompt,
            "output_length": output,
            "timestamp": time,
            "hash_ids": hash_ids,
            "session_id": session,
            "tenant": tenant,
            "priority": priority,
            "max_tokens": max_tokens,
        }
        columns = {key: _plain(array) for key, array in arrays.items() if array is not None}
        if len({len(column) for column in columns.values()}) > 1:
            raise _core.Error("the arrays differ in length")
        line = "{" + ",".join(f'"{key}":%s' for key in columns) + "}\n"
        rows = zip(*map(_json_cells, columns.values()), strict=True)
        return cls._from_lines((line % row for row in rows), reading | {"time_unit": time_unit})

    @classmethod
    def _from_lines(cls, lines: Iterable[str], reading: dict[str, Any]) -> Trace:
        trace = cls.__new__(cls)
        trace.reading = reading
        trace.native = _core.parse_trace("".join(lines), _reading_texts(reading))
        return trace

    def __len__(self) -> int:
        return len(self.native)

    def __repr__(self) -> str:
        return f"<kvsim.Trace of {len(self):,} requests from {', '.join(self.native.files)}>"


def _reading_texts(reading: dict[str, Any]) -> list[tuple[str, str]]:
    for name in reading:
        if name not in READING:
            raise _core.Error(f"a Trace takes {', '.join(READING)}; give {name} to the run")
    return Session().texts(reading)


def _plain(values: Any) -> Any:
    """NumPy's arrays and numbers as Python's own."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _json_cells(column: list[Any]) -> Iterable[object]:
    """Numbers print as JSON already, and several times as fast."""
    if set(map(type, column)) <= {int, float}:
        return column
    return map(json.JSONEncoder(default=_plain).encode, column)

"""What the commands return."""

from __future__ import annotations

import functools
import html
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from kvsim import _core

# NumPy and pandas are imported on first use, since each takes longer to load than a run.
if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray


class Table(Mapping[str, "NDArray[Any]"]):
    """NumPy columns by name. Times that never came are masked, and other missing numbers NaN."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        import numpy as np

        self._columns = {name: np.asarray(values) for name, values in columns.items()}
        for name, values in self._columns.items():
            if values.dtype.kind == "i" and (never := values == _core.NEVER).any():
                self._columns[name] = np.ma.masked_array(values, never)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"Table({', '.join(self)})"

    def to_pandas(self) -> pd.DataFrame:
        """A masked column becomes nullable integers, so that no nanosecond is rounded."""
        import numpy as np
        import pandas as pd

        def column(values: Any) -> Any:
            masked = isinstance(values, np.ma.MaskedArray)
            return pd.arrays.IntegerArray(values.data, values.mask) if masked else values

        return pd.DataFrame({name: column(values) for name, values in self.items()})


def _scalars(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _scalars(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, value


class Result:
    """Prints as the command's report, and shows its page in a notebook."""

    def __init__(self, answer: _core.Answer, rows: str | None = None) -> None:
        self._answer, self._rows = answer, rows

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The document that --json prints."""
        return dict(json.loads(self._answer.summary))

    @property
    def warnings(self) -> list[str]:
        return list(self.summary["warnings"])

    @functools.cached_property
    def table(self) -> Table:
        """A row for each run, point, probe or scenario. Columns are paths into the summary."""
        rows = self.summary[self._rows] if self._rows else [self.summary]
        cells = [dict(_scalars(row)) for row in rows]
        columns = {}
        for name in dict.fromkeys(name for row in cells for name in row):
            values = [row.get(name) for row in cells]
            numeric = all(type(value) in (int, float) for value in values if value is not None)
            columns[name] = [float("nan") if numeric and v is None else v for v in values]
        return Table(columns)

    def to_pandas(self) -> pd.DataFrame:
        return self.table.to_pandas()

    def html(self) -> str:
        """One page that opens offline."""
        return self._answer.html() or f"<pre>{html.escape(str(self))}</pre>"

    def __repr__(self) -> str:
        return "".join(f"warning: {warning}\n" for warning in self.warnings) + self._answer.text

    def _repr_html_(self) -> str:
        # In a frame, so that the page's scripts and styles leave the notebook alone.
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        page = html.escape(self.html())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


class RunResult(Result):
    """Its tables have the columns of --requests-out, --steps-out and --timeline-out."""

    @functools.cached_property
    def requests(self) -> Table:
        return Table(self._answer.requests())

    @functools.cached_property
    def steps(self) -> Table:
        """A run does not keep its steps, so the first use repeats it."""
        return Table(self._answer.steps())

    @functools.cached_property
    def timeline(self) -> Table:
        return Table(self._answer.timeline())


class CheckResult(Result):
    """True only if it passed, so that `assert kvsim.check(...)` is a gate."""

    @property
    def passed(self) -> bool:
        return bool(self.summary["passed"])

    def __bool__(self) -> bool:
        return self.passed

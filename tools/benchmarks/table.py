"""The rows of the benchmark's table: a figure, and the target that it is held to."""

from dataclasses import dataclass

HEADER = "| Subject | Measure | Figure | Target | Met | From |\n|---|---|--:|--:|---|---|"


@dataclass(frozen=True)
class Row:
    measure: str
    figure: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    basis: str = ""

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.figure < self.at_least
        too_high = self.at_most is not None and self.figure > self.at_most
        return not (too_low or too_high)

    def markdown(self, subject: str) -> str:
        bounds = {"≥": self.at_least, "≤": self.at_most}
        target = ", ".join(f"{sign} {n:g}{self.unit}" for sign, n in bounds.items() if n)
        figure = f"{rounded(self.figure)}{self.unit}"
        cells = (subject, self.measure, figure, target, "yes" if self.met else "NO", self.basis)
        return f"| {' | '.join(cells)} |"


def rounded(number: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{number:.3g}" if number < 100 else f"{number:,.0f}"


def ratio(
    measure: str,
    seconds: float,
    base_seconds: float,
    at_least: float | None = None,
    at_most: float | None = None,
) -> Row:
    basis = f"{rounded(seconds * 1000)} ms / {rounded(base_seconds * 1000)} ms"
    return Row(measure, seconds / base_seconds, "x", at_least, at_most, basis)

"""The rows in which Audacity gives its labels' frequencies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from earbench.errors import EarbenchError
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Row, Table


@dataclass
class Bands:
    """Audacity's `\\ low high` rows, each of which belongs to the label above it."""

    name: str
    lows: list[str] = field(default_factory=list)
    highs: list[str] = field(default_factory=list)

    def taken_from(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the rows of labels, and set aside those of frequencies."""
        labels = 0
        for row in rows:
            line, cells = row
            if cells[0].strip() != "\\":
                labels += 1
                yield row
                continue
            unset = labels - 1 - len(self.lows)
            if unset < 0 or len(cells) < 3 or not (_is_edge(cells[1]) and _is_edge(cells[2])):
                raise EarbenchError(
                    f"{self.name}, line {line}: a row that starts with \\ must follow a label and "
                    "give its low and high frequency. Correct or remove it."
                )
            if unset:
                self.lows += [""] * unset
                self.highs += [""] * unset
            self.lows.append(cells[1])
            self.highs.append(cells[2])

    def add_to(self, table: Table) -> None:
        """Give the table a low and a high column, if any label had frequencies."""
        for name, cells in (("low", self.lows), ("high", self.highs)):
            if cells:
                # Audacity writes -1 for an edge that was not set.
                edges = ["" if cell.startswith("-1") else cell for cell in cells]
                table.add(name, edges + [""] * (table.count - len(edges)))


def _is_edge(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or bool(looks_numeric(cell))

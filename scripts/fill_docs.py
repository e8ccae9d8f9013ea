"""Fill the figures of README.md and docs/ from results/*.csv. With --check, only name the stale pages.

A page holds `<!-- results TEMPLATE -->`, the text that it gives, and `<!-- end -->`. The template is Jinja,
with the functions `value` and `table`. docs/development.md has examples.
"""

import csv
import re
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"^```.*?^```|(<!-- results\s(.*?)-->).*?<!-- end -->", re.DOTALL | re.MULTILINE)
_KEYS = ("benchmark", "method", "setting", "metric")

Labels = Mapping[str, str | tuple[str, str]] | Iterable[str]


@cache
def _rows() -> list[tuple[set[str], dict[str, str]]]:
    """Each row, with the names by which it can be selected."""
    return [
        (
            {
                *(row[key] for key in _KEYS),
                *(f"{key}={row[key]}" for key in _KEYS),
                f"{row['steps']} steps",
                path.name,
            },
            row,
        )
        for path in sorted((ROOT / "results").glob("*.csv"))
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    ]


def value(selection: str, form: str = "{value:.2f}", missing: str | None = None) -> str:
    """The one row that has every name in `selection` ("ecg200; raw; accuracy"), in a format of its columns.

    `half` is half the interval's width. `percent` and `percent_half` are 100 times `value` and `half`.
    """
    names = {name.strip() for name in selection.split(";")} - {""}
    found = [row for row_names, row in _rows() if names <= row_names]
    if not found and missing is not None:
        return missing
    if len(found) != 1:
        raise LookupError(f"{len(found)} rows of results/ match {selection!r}, and one must.")
    cells = {key: float(cell) for key, cell in found[0].items() if key not in _KEYS and cell}
    cells["percent"] = 100 * cells["value"]
    if "low" in cells:
        cells["half"] = (cells["high"] - cells["low"]) / 2
        cells["percent_half"] = 100 * cells["half"]
    return form.format(**cells)


def table(
    selection: str,
    rows: Labels,
    columns: Labels,
    form: str = "{value:.2f}",
    corner: str = "",
    missing: str | None = None,
) -> str:
    """`rows` and `columns` list names, or map each label to a selection or to (selection, form)."""

    def labelled(labels: Labels) -> list[tuple[str, str, str]]:
        items = labels.items() if isinstance(labels, Mapping) else ((name, name) for name in labels)
        return [
            (label, chosen, "") if isinstance(chosen, str) else (label, *chosen) for label, chosen in items
        ]

    across = labelled(columns)
    lines = [[corner, *(label for label, _, _ in across)], ["---"] * (len(across) + 1)]
    for label, row, row_form in labelled(rows):
        cells = (
            value(f"{selection};{row};{column}", column_form or row_form or form, missing)
            for _, column, column_form in across
        )
        lines.append([label, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def filled(page: str) -> str:
    def fill(block: re.Match[str]) -> str:
        if not block[1]:  # an example, in a fence
            return block[0]
        template = Environment(undefined=StrictUndefined, trim_blocks=True).from_string(block[2])
        text = template.render(value=value, table=table).strip()
        return (
            f"{block[1]}\n\n{text}\n\n<!-- end -->" if "\n" in block[1] else f"{block[1]}{text}<!-- end -->"
        )

    return _BLOCK.sub(fill, page)


def main(check: bool) -> int:
    stale = 0
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))):
        page = path.read_text(encoding="utf-8")
        try:
            fresh = filled(page)
        except LookupError as error:
            print(f"{path.name}: {error}")
            stale += 1
            continue
        if fresh != page and check:
            print(f"{path.name} disagrees with results/. Run: python scripts/fill_docs.py")
            stale += 1
        elif fresh != page:
            path.write_text(fresh, encoding="utf-8")
    return stale


if __name__ == "__main__":
    sys.exit(main("--check" in sys.argv))

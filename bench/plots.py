#!/usr/bin/env python3
"""Draws tables of docs/benchmarks.md as SVG files beside it, with gnuplot."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


@dataclass
class Plot:
    name: str
    axis: str
    columns: list[str]  # they also tell which table it is


PLOTS = [
    Plot("statements", "throughput over heap's", ["One at a time", "20 to a pipeline"]),
    Plot("analytics", "ms; less is better", ["weir", "DuckDB 1.5.1", "Heap"]),
    Plot("nexmark", "seconds; less is better", ["weir, s", "Flink, s"]),
]

SCRIPT = """
set terminal svg size 720, {height} background "white" noenhanced
set output "{path}"
set datafile separator "|"
set xlabel "{axis}"
set logscale x
set offsets graph 0.03, graph 0.03, 0.6, 0.6
set yrange [:] reverse
set grid
set key outside right top reverse Left
$rows << END
{rows}
END
plot {series}
"""


def read_tables(page: str) -> list[list[dict[str, str]]]:
    tables = []
    for paragraph in page.split("\n\n"):
        if paragraph.startswith("|"):
            heading, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")]
                                 for line in paragraph.splitlines())
            tables.append([dict(zip(heading, row)) for row in rows])
    return tables


def draw(plot: Plot, table: list[dict[str, str]]) -> None:
    rows = ("|".join([next(iter(row.values())),
                      *(row[column].replace(",", "") or "NaN" for column in plot.columns)])
            for row in table)
    series = (f'$rows using {i + 2}:0:ytic(1) pointtype {(7, 9, 5)[i]} title "{column}"'
              for i, column in enumerate(plot.columns))
    script = SCRIPT.format(height=100 + 18 * len(table), path=DOCS / f"{plot.name}.svg",
                           axis=plot.axis, rows="\n".join(rows), series=", ".join(series))
    subprocess.run(["gnuplot"], input=script, text=True, check=True)


if __name__ == "__main__":
    tables = read_tables((DOCS / "benchmarks.md").read_text())
    for plot in PLOTS:
        draw(plot, next(table for table in tables if set(plot.columns) <= table[0].keys()))

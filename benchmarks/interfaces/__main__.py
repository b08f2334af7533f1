"""Times each feature through each interface: python -m benchmarks.interfaces [--docs]"""

import argparse
import json
import re
from pathlib import Path

import uvloop

from benchmarks.interfaces import calls, records

DOCS = Path(__file__).parents[2] / "docs"
TABLE = re.compile(r"(?m)^\| Feature \| Interface \|.*\n(?:\|.*\n)*")


async def measure(parts, trials):
    figures = {}
    for part in parts:
        async for feature, interface, size, ms in part.rows(trials):
            figures.setdefault((feature, interface), {})[size] = round(ms)
    order = list(dict.fromkeys(feature for feature, _ in figures))
    return dict(sorted(figures.items(), key=lambda item: order.index(item[0][0])))


def write_docs(figures):
    import matplotlib.pyplot as plt

    lines = ["| Feature | Interface | Small, ms | Large, ms |", "|---|---|--:|--:|"]
    lines += [f"| {what} | {how} | {ms['small']} | {ms.get('large', '')} |" for (what, how), ms in figures.items()]
    page = DOCS / "benchmarks.md"
    page.write_text(TABLE.sub("\n".join(lines) + "\n", page.read_text()))

    figure, axes = plt.subplots(figsize=(8, 0.3 * len(figures) + 1), layout="constrained")
    for offset, size, colour in ((-0.2, "small", "#087568"), (0.2, "large", "#5647d6")):
        places = [row + offset for row in range(len(figures))]
        axes.barh(places, [ms.get(size, 0) for ms in figures.values()], 0.4, color=colour, label=size)
    axes.set_yticks(range(len(figures)), [": ".join(key) for key in figures])
    axes.set(xlabel="Median, ms", ylim=(len(figures) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(DOCS / "images" / "interfaces.png", dpi=100)


def main():
    parts = {"calls": calls, "records": records}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one trial of each instead of three")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--only", choices=parts)
    chosen.add_argument("--docs", action="store_true", help="write the table and its plot into the docs")
    options = parser.parse_args()
    figures = uvloop.run(measure([parts[options.only]] if options.only else parts.values(), 1 if options.quick else 3))
    print(json.dumps({": ".join(key): ms for key, ms in figures.items()}))
    if options.docs:
        write_docs(figures)


if __name__ == "__main__":
    main()

"""Prints the reads that each lane kept, and the variants that each sample has."""

import argparse
import json
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--calls", type=Path, nargs="+")
parser.add_argument("--trimming", type=Path, nargs="+")
given = parser.parse_args()

for row, file in enumerate(given.trimming, 1):
    summary = json.loads(file.read_text())["summary"]
    before, after = (summary[f"{when}_filtering"]["total_reads"] for when in ("before", "after"))
    print(f"row {row}: kept {after} of {before} reads")
for file in given.calls:
    columns, *variants = (line for line in file.read_text().splitlines() if line[:2] != "##")
    print(f"{columns.split()[-1]}: {len(variants)} variants")

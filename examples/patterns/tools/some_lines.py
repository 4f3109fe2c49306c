"""Stands in for a payload that runs out of time part-way through a file."""

import json
import sys
from pathlib import Path

parcel, *files = sys.argv[1:]
report = {}
for item, file in zip(json.loads(Path(parcel).read_text()), files, strict=True):
    lines = Path(file).read_text().splitlines()
    start, stop = item["descriptor"].get("range", [0, len(lines)])
    reached = min(start + 2, stop)
    print(*lines[start:reached], sep="\n")
    done, left = {"data": {"range": [start, reached]}}, {"data": {"range": [reached, stop]}}
    split = {"action": "SPLIT", "SUCCESS": [done], "FAILURE": [left]}
    report[item["id"]] = {"action": "SUCCESS"} if reached == stop else split
Path("report.json").write_text(json.dumps(report))

"""The demo's payload: Z bosons that decay at rest into two muons, seen by a blurry detector."""

import json
import math
import random
import sys
from collections import Counter
from pathlib import Path

MASS_GEV, WIDTH_GEV = 91.19, 2.5
RESOLUTION = 0.02
BINS = range(80, 103)


def simulate(seed: str, events: str) -> None:
    dice = random.Random(int(seed))
    for _ in range(int(events)):
        mass = abs(MASS_GEV + WIDTH_GEV / 2 * math.tan(math.pi * (dice.random() - 0.5)))
        print(*(abs(dice.gauss(1, RESOLUTION)) * mass / 2 for _ in "+-"), sep=",")


def reconstruct(*files: str) -> None:
    pairs = (line.split(",") for file in files for line in Path(file).read_text().splitlines())
    print(json.dumps(Counter(round(2 * math.sqrt(float(a) * float(b))) for a, b in pairs)))


def merge(*files: str) -> None:
    total: Counter[str] = Counter()
    for file in files:
        total.update(json.loads(Path(file).read_text()))
    print(f"Dimuon mass of {total.total()} events")
    for mass in BINS:
        print(
            f"{mass:4} GeV {total[str(mass)]:6} {'#' * (50 * total[str(mass)] // max(total.values()))}"
        )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

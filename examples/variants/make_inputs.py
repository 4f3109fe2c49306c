"""Writes a made-up genome, reads of three samples that differ from it, and their sheet, in data/."""

import random
from pathlib import Path

DATA = Path("data")
LENGTH, READ = 6000, 100
# Each sample's lanes, and how many of its bases differ.
SAMPLES = {"oak": (2, 5), "elm": (1, 3), "ash": (2, 7)}
COMPLEMENT = str.maketrans("ACGT", "TGCA")
dice = random.Random(1)


def write_lane(name: str, genome: str, pairs: int) -> None:
    forward, reverse = [], []
    for number in range(pairs):
        size = dice.randint(250, 350)
        start = dice.randrange(LENGTH - size)
        fragment = genome[start : start + size]
        # Some pairs are too poor to keep.
        quality = ("#" if dice.random() < 0.05 else "I") * READ
        for reads, strand in ((forward, fragment), (reverse, fragment[::-1].translate(COMPLEMENT))):
            reads.append(f"@{name}.{number}\n{strand[:READ]}\n+\n{quality}\n")
    (DATA / f"{name}_1.fastq").write_text("".join(forward))
    (DATA / f"{name}_2.fastq").write_text("".join(reverse))


DATA.mkdir(exist_ok=True)
reference = "".join(dice.choices("ACGT", k=LENGTH))
(DATA / "genome.fa").write_text(f">chr1\n{reference}\n")
sheet, planted = ["sample,lane,forward,reverse"], []
for sample, (lanes, changes) in SAMPLES.items():
    bases = list(reference)
    for at in sorted(dice.sample(range(500, LENGTH - 500, 50), changes)):
        bases[at] = dice.choice("ACGT".replace(reference[at], ""))
        planted.append(f"{sample} {at + 1} {reference[at]} {bases[at]}")
    for lane in range(1, lanes + 1):
        write_lane(f"{sample}{lane}", "".join(bases), pairs=dice.randint(400, 600))
        sheet.append(f"{sample},{lane},{sample}{lane}_1.fastq,{sample}{lane}_2.fastq")
(DATA / "samples.csv").write_text("\n".join(sheet) + "\n")
(DATA / "planted.txt").write_text("\n".join(planted) + "\n")

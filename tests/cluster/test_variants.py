"""The example of paired reads gives the calls that a plain shell script gives."""

import shutil
import subprocess
import sys

from tests.support.documents import EXAMPLES
from tests.support.servers import need

PLAIN = """
set -euo pipefail
cp ../data/genome.fa .
bwa index genome.fa
tail -n +2 ../data/samples.csv | while IFS=, read -r sample lane forward reverse; do
    fastp -w 1 --dont_eval_duplication -i "../data/$forward" -I "../data/$reverse" -o 1.fq -O 2.fq
    bwa mem genome.fa 1.fq 2.fq | samtools sort -o "$sample.$lane.bam"
    echo "$sample $(($(cat 1.fq 2.fq | wc -l) / 4))" >> kept
done
for sample in $(cut -d ' ' -f 1 kept | uniq); do
    samtools merge "$sample.bam" "$sample".*.bam
    bcftools mpileup -Ou -f genome.fa "$sample.bam" | bcftools call -mv --ploidy 1 > "$sample.vcf"
done
"""


def calls_in(folder):
    return {
        file.stem: [line.split() for line in file.read_text().splitlines() if line[0] != "#"]
        for file in folder.glob("*.vcf")
    }


def test_the_calls_equal_a_plain_scripts(new_home, tmp_path):
    for program in ("bwa", "samtools", "bcftools", "fastp"):
        need(shutil.which(program), f"{program} (.ci/variants.packages)")
    folder = shutil.copytree(
        EXAMPLES / "variants", tmp_path / "variants", ignore=shutil.ignore_patterns("data", "out")
    )
    subprocess.run([sys.executable, "make_inputs.py"], cwd=folder, check=True)
    (plain := folder / "plain").mkdir()
    subprocess.run(["bash", "-c", PLAIN], cwd=plain, check=True)

    report, _ = new_home()("run", "variants.cwl", "--outdir", "out", cwd=folder)

    calls = calls_in(folder / "out/calls")
    assert calls == calls_in(plain)
    found = {f"{sample} {at} {a} {b}" for sample in calls for _, at, _, a, b, *_ in calls[sample]}
    assert found == set((folder / "data/planted.txt").read_text().splitlines())
    lanes = [line.split() for line in (plain / "kept").read_text().splitlines()]
    samples = list(dict.fromkeys(sample for sample, _ in lanes))
    lines = (folder / "out/report/report.txt").read_text().splitlines()
    assert [line.split()[3] for line in lines[: len(lanes)]] == [kept for _, kept in lanes]
    assert lines[len(lanes) :] == [f"{name}: {len(calls[name])} variants" for name in samples]
    assert {each["name"]: each["parcels"]["Done"] for each in report["transformations"]} == {
        **dict.fromkeys(["index", "report"], 1),
        **dict.fromkeys(["trim", "align", "sort"], len(lanes)),
        **dict.fromkeys(["merge", "call"], len(samples)),
    }

cwlVersion: v1.2
class: CommandLineTool
$namespaces: {dirac: 'https://diracgrid.org/cwl#'}
requirements:
  # bcftools writes the genome's index beside it.
  InitialWorkDirRequirement: {listing: [$(inputs.genome)]}
baseCommand:
- bash
- -euc
- |
  set -o pipefail
  echo "$1" > sample.txt
  bcftools mpileup -Ou -f "$2" "$3" | bcftools call -mv --ploidy 1 | bcftools reheader -s sample.txt
- call
inputs:
  sample: {type: string, inputBinding: {position: 1}, dirac:ParcelValue: descriptor.sample}
  genome: {type: File, inputBinding: {position: 2}}
  alignments: {type: File, inputBinding: {position: 3}}
stdout: calls.vcf
outputs:
  calls: stdout

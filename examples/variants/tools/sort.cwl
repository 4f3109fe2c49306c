cwlVersion: v1.2
class: CommandLineTool
$namespaces: {edam: 'http://edamontology.org/'}
baseCommand: [samtools, sort]
inputs:
  force_format: {type: {type: enum, symbols: [BAM]}, inputBinding: {prefix: -O}}
  unsorted_alignments: {type: File, format: edam:format_2573, inputBinding: {position: 1}}  # SAM
stdout: sorted.bam
outputs:
  sorted_alignments: {type: stdout, format: edam:format_2572}  # BAM

cwlVersion: v1.2
class: CommandLineTool
$namespaces: {edam: 'http://edamontology.org/'}
baseCommand: [fastp, --out1, forward.fastq, --out2, reverse.fastq, --json, trimming.json]
arguments: [--dont_eval_duplication, --thread, $(runtime.cores)]
inputs:
  fastq1: {type: File, format: edam:format_1930, inputBinding: {prefix: --in1}}  # FASTQ
  fastq2: {type: File, format: edam:format_1930, inputBinding: {prefix: --in2}}
outputs:
  out_fastq1: {type: File, format: edam:format_1930, outputBinding: {glob: forward.fastq}}
  out_fastq2: {type: File, format: edam:format_1930, outputBinding: {glob: reverse.fastq}}
  json_report: {type: File, outputBinding: {glob: trimming.json}}

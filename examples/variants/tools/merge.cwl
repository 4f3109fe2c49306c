cwlVersion: v1.2
class: CommandLineTool
$namespaces: {edam: 'http://edamontology.org/'}
baseCommand: [samtools, merge]
inputs:
  output_name: {type: string, inputBinding: {position: 1}}
  bams: {type: 'File[]', format: edam:format_2572, inputBinding: {position: 2}}  # BAM
outputs:
  bam_merged: {type: File, format: edam:format_2572, outputBinding: {glob: $(inputs.output_name)}}

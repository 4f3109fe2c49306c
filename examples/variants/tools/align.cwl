cwlVersion: v1.2
class: CommandLineTool
$namespaces: {edam: 'http://edamontology.org/'}
baseCommand: [bwa, mem]
arguments: [-t, $(runtime.cores), $(inputs.index.dirname)/$(inputs.index.nameroot)]
inputs:
  index: {type: File, secondaryFiles: [^.amb, ^.ann, ^.pac, ^.sa]}
  input_files: {type: 'File[]', format: edam:format_1930, inputBinding: {position: 1}}  # FASTQ
stdout: aligned.sam
outputs:
  reads_stdout: {type: stdout, format: edam:format_2573}  # SAM

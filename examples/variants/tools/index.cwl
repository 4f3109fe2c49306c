cwlVersion: v1.2
class: CommandLineTool
$namespaces: {edam: 'http://edamontology.org/'}
baseCommand: [bwa, index, -p, genome]
inputs:
  sequences: {type: File, format: edam:format_1929, inputBinding: {}}  # FASTA
outputs:
  index: {type: File, secondaryFiles: [^.amb, ^.ann, ^.pac, ^.sa], outputBinding: {glob: genome.bwt}}

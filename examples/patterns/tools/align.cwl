# Stands in for an aligner: one line from a pair of reads and the reference.
cwlVersion: v1.2
class: CommandLineTool
baseCommand: [paste, -d, ' ']
inputs:
  forward: {type: File, inputBinding: {position: 1}}
  reverse: {type: File, inputBinding: {position: 2}}
  reference: {type: File, inputBinding: {position: 3}}
stdout: aligned.txt
outputs:
  aligned: stdout

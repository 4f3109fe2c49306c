# Puts each file's lines beside its partner's.
cwlVersion: v1.2
class: CommandLineTool
baseCommand: [paste, -d, '|']
inputs:
  file: {type: File, inputBinding: {position: 1}}
  partner: {type: File, inputBinding: {position: 2}}
stdout: compared.txt
outputs:
  compared: stdout

# Multiplies the number in a file by the gain.
cwlVersion: v1.2
class: CommandLineTool
baseCommand: [sh, -c, 'read hit < "$0"; read gain < "$1"; expr "$hit" "*" "$gain"']
inputs:
  file: {type: File, inputBinding: {position: 1}}
  gain: {type: File, inputBinding: {position: 2}}
stdout: hits.txt
outputs:
  hits: stdout

# Keeps the muon lines, and counts them.
cwlVersion: v1.2
class: CommandLineTool
baseCommand: [sh, -c, 'grep -h muon "$@" > selected.txt; wc -l < selected.txt > count.txt', sh]
inputs:
  files: {type: 'File[]', inputBinding: {}}
outputs:
  selected: {type: File, outputBinding: {glob: selected.txt}}
  histogram: {type: File, outputBinding: {glob: count.txt}}

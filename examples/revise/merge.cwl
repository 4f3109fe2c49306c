# Has a bug, for docs/how-to/revise.md to fix: it sorts numbers as text.
cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  dirac: https://diracgrid.org/cwl#
baseCommand: [sort]
inputs:
  files: {type: 'File[]', inputBinding: {}}
stdout: sorted.txt
outputs:
  sorted: {type: stdout, dirac:Name: 'run{run}.txt'}

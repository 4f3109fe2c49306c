# Copies at most two lines of each input, and reports the rest as still to do.
cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  dirac: https://diracgrid.org/cwl#
baseCommand: python3
inputs:
  script: {type: File, default: {class: File, location: some_lines.py}, inputBinding: {position: 1}}
  parcel: {type: File, inputBinding: {position: 2}, dirac:ParcelValue: inputs}
  files: {type: 'File[]', inputBinding: {position: 3}}
stdout: lines.txt
outputs:
  lines: stdout
  report: {type: File, outputBinding: {glob: report.json}, dirac:StatusReport: true}

cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  dirac: https://diracgrid.org/cwl#
baseCommand: python3
arguments: [{valueFrom: select, position: 2}]
inputs:
  script: {type: File, default: {class: File, location: analysis.py}, inputBinding: {position: 1}}
  max_entries: {type: int, inputBinding: {position: 3}}
  parcel: {type: File, inputBinding: {position: 4}, dirac:ParcelValue: inputs}
  files: {type: 'File[]', inputBinding: {position: 5}}
outputs:
  skim: {type: File, outputBinding: {glob: skim.root}}
  histogram: {type: File, outputBinding: {glob: histogram.json}}
  report: {type: File, outputBinding: {glob: report.json}, dirac:StatusReport: true}

cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  dirac: https://diracgrid.org/cwl#
baseCommand: python3
inputs:
  script: {type: File, default: {class: File, location: physics.py}, inputBinding: {position: 0}}
  seed: {type: int, inputBinding: {position: 2}}
  events: {type: int, inputBinding: {position: 3}, dirac:ParcelValue: descriptor.events}
arguments: [{valueFrom: simulate, position: 1}]
stdout: muons.csv
outputs:
  muons: stdout

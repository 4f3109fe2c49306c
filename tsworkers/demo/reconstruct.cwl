cwlVersion: v1.2
class: CommandLineTool
baseCommand: python3
inputs:
  script: {type: File, default: {class: File, location: physics.py}, inputBinding: {position: 0}}
  muons: {type: 'File[]', inputBinding: {position: 2}}
arguments: [{valueFrom: reconstruct, position: 1}]
stdout: histogram.json
outputs:
  histogram: stdout

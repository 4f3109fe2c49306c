cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  dirac: https://diracgrid.org/cwl#
baseCommand: python3
arguments: [{valueFrom: plot, position: 2}]
inputs:
  script: {type: File, default: {class: File, location: analysis.py}, inputBinding: {position: 1}}
  histograms: {type: 'File[]', inputBinding: {position: 3}}
outputs:
  spectrum:
    type: File[]
    outputBinding: {glob: [spectrum.json, spectrum.svg]}
    dirac:Name: '{basename}'

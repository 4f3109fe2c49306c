# Joins a sample's lanes, under the sample's name.
cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  dirac: https://diracgrid.org/cwl#
baseCommand: sort
inputs:
  files: {type: 'File[]', inputBinding: {}}
stdout: aligned.txt
outputs:
  merged: {type: stdout, dirac:Name: '{sample}/{basename}'}

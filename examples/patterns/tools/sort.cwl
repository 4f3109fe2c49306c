# Writes each line to the file for its particle. A job may have none of a kind.
cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  dirac: https://diracgrid.org/cwl#
baseCommand: [awk, '{ print > ($1 ".txt") }']
inputs:
  files: {type: 'File[]', inputBinding: {}}
outputs:
  muons: {type: 'File?', outputBinding: {glob: muon.txt}, dirac:Metadata: {file_type: MUON}}
  electrons: {type: 'File?', outputBinding: {glob: electron.txt}, dirac:Metadata: {file_type: ELECTRON}}
  photons: {type: 'File?', outputBinding: {glob: photon.txt}, dirac:Metadata: {file_type: PHOTON}}

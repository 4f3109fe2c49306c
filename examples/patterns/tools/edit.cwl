# Runs a sed script over files.
cwlVersion: v1.2
class: CommandLineTool
baseCommand: sed
inputs:
  script: {type: string, inputBinding: {position: 1}}
  files: {type: 'File[]', inputBinding: {position: 2}}
stdout: edited.txt
outputs:
  edited: stdout

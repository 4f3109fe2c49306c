cwlVersion: v1.2
class: CommandLineTool
baseCommand: python3
inputs:
  script: {type: File, default: {class: File, location: words.py}, inputBinding: {position: 1}}
  mode: {type: string, inputBinding: {position: 2}}
  files: {type: 'File[]', inputBinding: {position: 3}}
stdout: counts.json
outputs:
  counts: stdout

cwlVersion: v1.2
class: CommandLineTool
baseCommand: python3
inputs:
  script: {type: File, default: {class: File, location: report.py}, inputBinding: {position: 1}}
  calls: {type: 'File[]', inputBinding: {position: 2, prefix: --calls}}
  trimming: {type: 'File[]', inputBinding: {position: 3, prefix: --trimming}}
stdout: report.txt
outputs:
  report: stdout

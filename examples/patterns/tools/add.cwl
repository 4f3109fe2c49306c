# Adds up counts.
cwlVersion: v1.2
class: CommandLineTool
baseCommand: [awk, '{ total += $1 } END { print total }']
inputs:
  files: {type: 'File[]', inputBinding: {}}
stdout: total.txt
outputs:
  merged: stdout

# Jobs stop part-way. What they did is kept, and only the rest is packed again.
cwlVersion: v1.2
class: Workflow
id: splits
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  raw:
    type: File[]
    dirac:Feeder: {name: Files, args: {glob: 'data/raw/*.txt'}}
steps:
  copy:
    hints:
      dirac:Transformation: {}
    run: tools/some-lines.cwl
    in: {files: raw}
    out: [lines]
outputs:
  lines: {type: 'File[]', outputSource: copy/lines}

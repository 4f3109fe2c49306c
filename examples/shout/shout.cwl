# One job for each text file under data/, then merges of 20.
cwlVersion: v1.2
class: Workflow
id: shout
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  texts:
    type: File[]
    dirac:Feeder: {name: Files, args: {glob: 'data/*.txt'}}
steps:
  upper:
    hints:
      dirac:Transformation: {}
    run: upper.cwl
    in: {texts: texts}
    out: [upper]
  merge:
    hints:
      dirac:Transformation:
        packer: {name: FixedSize, args: {group_size: 20}}
    run: merge.cwl
    in: {parts: upper/upper}
    out: [merged]
outputs:
  merged: {type: 'File[]', outputSource: merge/merged}

# One filter feeds three merges, each with one type of file.
cwlVersion: v1.2
class: Workflow
id: filter
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  raw:
    type: File[]
    dirac:Feeder: {name: Files, args: {glob: 'data/raw/*.txt'}}
steps:
  sort:
    hints:
      dirac:Transformation: {}
    run: tools/sort.cwl
    in: {files: raw}
    out: [muons, electrons, photons]
  merge-muons:
    hints:
      dirac:Transformation:
        packer: {name: BySize, args: {group_size: 1}}
    run: tools/merge.cwl
    in: {files: sort/muons}
    out: [merged]
  merge-electrons:
    hints:
      dirac:Transformation:
        packer: {name: BySize, args: {group_size: 1}}
    run: tools/merge.cwl
    in: {files: sort/electrons}
    out: [merged]
  merge-photons:
    hints:
      dirac:Transformation:
        packer: {name: BySize, args: {group_size: 1}}
    run: tools/merge.cwl
    in: {files: sort/photons}
    out: [merged]
outputs:
  muons: {type: 'File[]', outputSource: merge-muons/merged}
  electrons: {type: 'File[]', outputSource: merge-electrons/merged}
  photons: {type: 'File[]', outputSource: merge-photons/merged}

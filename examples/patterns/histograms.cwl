# Each job writes data and a histogram; the histograms are added up once, at the end.
cwlVersion: v1.2
class: Workflow
id: histograms
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  raw:
    type: File[]
    dirac:Feeder: {name: Files, args: {glob: 'data/raw/*.txt'}}
steps:
  select:
    hints:
      dirac:Transformation:
        actions:
          Finalizing: [{action: RunProcess, args: {run: tools/add.cwl, output: histogram}}]
    run: tools/select.cwl
    in: {files: raw}
    out: [selected]
outputs:
  selected: {type: 'File[]', outputSource: select/selected}

# Paired reads from a sample sheet, with one reference: by lane, by sample, then all together.
cwlVersion: v1.2
class: Workflow
id: samples
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  forward:
    type: File[]
    dirac:Feeder: {name: Files, args: {list: data/samples.csv, file_column: forward}}
  reverse:
    type: File[]
    dirac:Feeder: {name: Files, args: {list: data/samples.csv, file_column: reverse}}
  reference:
    type: File
    default: {class: File, location: data/reference.txt}
steps:
  align:
    hints:
      dirac:Transformation:
        driving_input: forward
        packer: {name: ByPartner, args: {partner_input: reverse, on: [sample, lane]}}
    run: tools/align.cwl
    in: {forward: forward, reverse: reverse, reference: reference}
    out: [aligned]
  sample:
    hints:
      dirac:Transformation:
        packer: {name: ByKey, args: {keys: [sample], size_key: lanes}}
    run: tools/per-sample.cwl
    in: {files: align/aligned}
    out: [merged]
  cohort:
    hints:
      dirac:Transformation:
        packer: {name: All}
    run: tools/merge.cwl
    in: {files: sample/merged}
    out: [merged]
outputs:
  samples: {type: 'File[]', outputSource: sample/merged}
  cohort: {type: 'File[]', outputSource: cohort/merged}

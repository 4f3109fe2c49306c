# Reads each reconstructed file together with its RAW ancestor, once that is staged.
cwlVersion: v1.2
class: Workflow
id: ancestry
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph:
    data_management:
    - {id: stage, operation: replicate, files: raw, destination: buffer}
inputs:
  reco:
    type: File[]
    dirac:Feeder: {name: Query, args: {file_type: RECO}}
  raw:
    type: File[]
    dirac:Feeder: {name: Ancestors, args: {of: reco, file_type: RAW}}
steps:
  compare:
    hints:
      dirac:Transformation:
        driving_input: file
        after: [stage]
        packer: {name: AncestorLookup, args: {partner_input: partner, file_type: RAW}}
    run: tools/compare.cwl
    in: {file: reco, partner: raw}
    out: [compared]
outputs:
  compared: {type: 'File[]', outputSource: compare/compared}

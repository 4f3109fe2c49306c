# Processes the same files in two ways, and compares each pair of results.
cwlVersion: v1.2
class: Workflow
id: join
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  raw:
    type: File[]
    dirac:Feeder: {name: Files, args: {glob: 'data/raw/*.txt'}}
steps:
  old:
    hints:
      dirac:Transformation: {}
    run: tools/edit.cwl
    in: {files: raw, script: {default: 's/^/old /'}}
    out: [edited]
  new:
    hints:
      dirac:Transformation: {}
    run: tools/edit.cwl
    in: {files: raw, script: {default: 's/^/new /'}}
    out: [edited]
  compare:
    hints:
      dirac:Transformation:
        driving_input: file
        packer: {name: ByPartner, args: {partner_input: partner}}
        actions:
          Finalizing: [{action: EveryPartnerJoined}]
    run: tools/compare.cwl
    in: {file: old/edited, partner: new/edited}
    out: [compared]
outputs:
  compared: {type: 'File[]', outputSource: compare/compared}

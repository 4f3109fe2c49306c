# Follows data-taking: each run is staged, processed, and taken off the buffer again.
cwlVersion: v1.2
class: Workflow
id: staging
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph:
    data_management:
    - {id: stage, operation: replicate, files: raw, destination: buffer}
    - {id: unstage, operation: remove, files: raw, storage: buffer}
inputs:
  raw:
    type: File[]
    dirac:Feeder:
      name: Query
      args: {file_type: RAW, start_run: 1, end_run: 1, watch: true}
steps:
  process:
    hints:
      dirac:Transformation:
        after: [stage]
        packer: {name: ByRun, args: {group_size: 2}}
    run: tools/merge.cwl
    in: {files: raw}
    out: [merged]
outputs:
  processed: {type: 'File[]', outputSource: process/merged}

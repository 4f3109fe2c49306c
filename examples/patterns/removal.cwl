# Removes each simulated file as soon as it has been merged.
cwlVersion: v1.2
class: Workflow
id: removal
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph:
    data_management:
    - id: tidy
      operation: remove
      files: simulate/events
      actions:
        Finalizing: [{action: OnlyUnprocessedRemain, args: {consumer: merge}}]
inputs:
  seeds:
    type: int[]
    dirac:Feeder:
      name: Seeds
      args: {target_events: 80, events_per_seed: 10}
steps:
  simulate:
    hints:
      dirac:Transformation: {}
    run: tools/simulate.cwl
    in: {seed: seeds}
    out: [events]
  merge:
    hints:
      dirac:Transformation:
        packer: {name: FixedSize, args: {group_size: 4}}
    run: tools/merge.cwl
    in: {files: simulate/events}
    out: [merged]
outputs:
  merged: {type: 'File[]', outputSource: merge/merged}

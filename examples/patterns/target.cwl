# Simulates until three merged files exist. The feeder's own target is only an upper bound.
cwlVersion: v1.2
class: Workflow
id: target
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph:
    target: {output: merged, files: 3}
inputs:
  seeds:
    type: int[]
    dirac:Feeder:
      name: Seeds
      args: {target_events: 1000000, events_per_seed: 10, max_in_flight: 40}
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

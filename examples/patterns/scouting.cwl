# Tries 10 events, then 40, then waits for `tsworkers approve scouting` before the rest.
cwlVersion: v1.2
class: Workflow
id: scouting
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph:
    hooks:
      ScoutingToApproving: {hook: ScoutInStages, args: {stages: [10, 40]}}
    approving:
    - {action: CheckSuccessRate, args: {min_success_rate: 0.9}}
    - {action: EstimateResourceUsage}
    - {action: ManualApproval}
inputs:
  seeds:
    type: int[]
    dirac:Feeder:
      name: Seeds
      args: {target_events: 120, events_per_seed: 10}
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

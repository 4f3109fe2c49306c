# The demo with a scout and a sign-off, and with quick retries for a backend where jobs often fail.
cwlVersion: v1.2
class: Workflow
id: chaos
label: The Z boson demo, with half the jobs failing
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph:
    hooks:
      ScoutingToApproving: {hook: ScoutInStages, args: {stages: [24000]}}
    approving:
      - {action: CheckSuccessRate, args: {min_success_rate: 0, min_passed: 5}}
      - {action: ManualApproval}
inputs:
  seeds:
    type: int[]
    dirac:Feeder:
      name: Seeds
      args: {target_events: 200000, events_per_seed: 2000}
steps:
  simulate:
    hints:
      dirac:Transformation:
        hooks: &patient
          HandleFailedInput: {hook: RetryUntilMaxErrors, args: {max_errors: 7, backoff_seconds: 0.02}}
    run: simulate.cwl
    in: {seed: seeds}
    out: [muons]
  reconstruct:
    hints:
      dirac:Transformation:
        packer: {name: FixedSize, args: {group_size: 4}}
        hooks: *patient
    run: reconstruct.cwl
    in: {muons: simulate/muons}
    out: [histogram]
  merge:
    hints:
      dirac:Transformation:
        packer: {name: FixedSize, args: {group_size: 10}}
        hooks: *patient
    run: merge.cwl
    in: {histograms: reconstruct/histogram}
    out: [spectrum]
outputs:
  spectrum: {type: 'File[]', outputSource: merge/spectrum}

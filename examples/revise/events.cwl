# For docs/how-to/revise.md. Simulates 20 events, 10 to a job.
cwlVersion: v1.2
class: Workflow
id: events
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  seeds:
    type: int[]
    dirac:Feeder: {name: Seeds, args: {target_events: 20, events_per_seed: 10}}
steps:
  simulate:
    hints:
      dirac:Transformation: {}
    run: ../patterns/tools/simulate.cwl
    in: {seed: seeds}
    out: [events]
outputs:
  events: {type: 'File[]', outputSource: simulate/events}

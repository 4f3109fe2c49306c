# Seeds -> simulate -> reconstruct -> merge. Each step starts as soon as it has something to do.
cwlVersion: v1.2
class: Workflow
id: demo
label: A toy measurement of the Z boson's mass
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  seeds:
    type: int[]
    dirac:Feeder: {name: Seeds, args: {target_events: 48000, events_per_seed: 2000}}
steps:
  simulate:
    hints:
      dirac:Transformation: {}
    run: simulate.cwl
    in: {seed: seeds}
    out: [muons]
  reconstruct:
    hints:
      dirac:Transformation:
        packer: {name: FixedSize, args: {group_size: 4}}
    run: reconstruct.cwl
    in: {muons: simulate/muons}
    out: [histogram]
  merge:
    hints:
      dirac:Transformation:
        packer: {name: FixedSize, args: {group_size: 100}}
    run: merge.cwl
    in: {histograms: reconstruct/histogram}
    out: [spectrum]
outputs:
  spectrum: {type: 'File[]', outputSource: merge/spectrum}

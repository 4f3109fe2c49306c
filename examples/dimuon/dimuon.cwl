# Selects muon pairs from ROOT files, merges them by run, and plots their mass. See docs/tutorial.md.
cwlVersion: v1.2
class: Workflow
id: dimuon
label: The dimuon mass spectrum
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph:
    approving:
    - {action: CheckSuccessRate}
    - {action: EstimateResourceUsage}
    - {action: ManualApproval}
    data_management:
    - {id: remove-skims, operation: remove, files: select/skim}
    - {id: remove-histograms, operation: remove, files: select/histogram}
    - {id: keep-skims, operation: replicate, files: skims, destination: tape}
    - {id: keep-spectrum, operation: replicate, files: spectrum, destination: tape}
inputs:
  collisions:
    type: File[]
    dirac:Feeder: {name: Query, args: {dataset: dimuon, scouting_files: 2}}
  max_entries:
    doc: A job stops after this many entries, as it would at a time limit, and reports the rest.
    type: int
    default: 100000
steps:
  select:
    hints:
      dirac:Transformation:
        packer: {name: ByRun, args: {group_size: 4}}
    run: select.cwl
    in: {files: collisions, max_entries: max_entries}
    out: [skim, histogram]
  merge:
    hints:
      dirac:Transformation:
        packer: {name: ByGroupSizeRun, args: {group_size: 2 GB}}
    run: merge.cwl
    in: {skims: select/skim}
    out: [merged]
  plot:
    hints:
      dirac:Transformation:
        packer: {name: All}
    run: plot.cwl
    in: {histograms: select/histogram}
    out: [spectrum]
outputs:
  skims: {type: 'File[]', outputSource: merge/merged}
  spectrum: {type: 'File[]', outputSource: plot/spectrum}

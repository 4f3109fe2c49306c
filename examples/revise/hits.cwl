# For docs/how-to/revise.md. Calibrates each file, and sorts the hits of each run.
cwlVersion: v1.2
class: Workflow
id: hits
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  raw:
    type: File[]
    dirac:Feeder: {name: Files, args: {list: runs.csv}}
  gain:
    type: File
    default: {class: File, location: gain.txt}
steps:
  calibrate:
    hints:
      dirac:Transformation: {}
    run: calibrate.cwl
    in: {file: raw, gain: gain}
    out: [hits]
  merge:
    hints:
      dirac:Transformation:
        packer: {name: ByKey, args: {keys: [run]}}
    run: merge.cwl
    in: {files: calibrate/hits}
    out: [sorted]
outputs:
  runs: {type: 'File[]', outputSource: merge/sorted}

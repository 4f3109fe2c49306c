# For docs/how-to/operate.md. Two of the files under data/ hold something that is not a number.
cwlVersion: v1.2
class: Workflow
id: numbers
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  files:
    type: File[]
    dirac:Feeder: {name: Files, args: {glob: 'data/*.txt'}}
steps:
  check:
    hints:
      dirac:Transformation: {}
    run:
      class: CommandLineTool
      baseCommand: [sh, -c, 'grep -x "[0-9]*" "$0" || { echo "not a number" >&2; exit 2; }']
      inputs:
        file: {type: File, inputBinding: {}}
      stdout: number.txt
      outputs:
        number: stdout
    in: {file: files}
    out: [number]
  merge:
    hints:
      dirac:Transformation:
        packer: {name: FixedSize, args: {group_size: 20}}
    run: ../patterns/tools/merge.cwl
    in: {files: check/number}
    out: [merged]
outputs:
  merged: {type: 'File[]', outputSource: merge/merged}

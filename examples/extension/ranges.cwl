# Uses each plugin of this package.
cwlVersion: v1.2
class: Workflow
id: ranges
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  ranges:
    type: int[]
    dirac:Feeder: {name: Ranges, args: {total: 45}}
steps:
  list:
    hints:
      dirac:Transformation:
        packer: {name: OddAndEven}
        hooks:
          Active: {hook: StopAfter, args: {count: 100}}
        actions:
          Finalizing: [{action: AtLeast, args: {count: 2}}]
    run:
      class: CommandLineTool
      baseCommand: echo
      inputs:
        seeds: {type: 'int[]', inputBinding: {}}
      stdout: seeds.txt
      outputs:
        seeds: stdout
    in: {seeds: ranges}
    out: [seeds]
outputs:
  seeds: {type: 'File[]', outputSource: list/seeds}

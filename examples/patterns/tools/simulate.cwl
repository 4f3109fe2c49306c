# Writes a line for each event of a seed.
cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  dirac: https://diracgrid.org/cwl#
baseCommand: [sh, -c, 'seq -f "seed $0 event %g" "$1"']
inputs:
  seed: {type: int, inputBinding: {position: 1}}
  events: {type: int, inputBinding: {position: 2}, dirac:ParcelValue: descriptor.events}
stdout: events.txt
outputs:
  events: stdout

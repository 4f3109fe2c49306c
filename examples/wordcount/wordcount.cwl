# Counts the words of every Python file under `source`, which may be a link to any folder:
#   ln -s "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" source
#   tsworkers run wordcount.cwl --outdir out
cwlVersion: v1.2
class: Workflow
id: wordcount
$namespaces:
  dirac: https://diracgrid.org/cwl#
hints:
  dirac:Workgraph: {}
inputs:
  sources:
    type: File[]
    dirac:Feeder: {name: Files, args: {glob: 'source/**/*.py'}}
steps:
  count:
    hints:
      dirac:Transformation:
        packer: {name: BySize, args: {group_size: 2 MB}}
    run: words.cwl
    in: {files: sources, mode: {default: count}}
    out: [counts]
  total:
    hints:
      dirac:Transformation:
        packer: {name: FixedSize, args: {group_size: 10000}}
    run: words.cwl
    in: {files: count/counts, mode: {default: add}}
    out: [counts]
outputs:
  counts: {type: 'File[]', outputSource: total/counts}

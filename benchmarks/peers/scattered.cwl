# examples/shout as a plain workflow, with the same two tools.
cwlVersion: v1.2
class: Workflow
requirements:
  ScatterFeatureRequirement: {}
inputs:
  texts: File[]
steps:
  singles:
    run: groups.cwl
    in: {files: texts, size: {default: 1}}
    out: [groups]
  upper:
    run: upper.cwl
    scatter: texts
    in: {texts: singles/groups}
    out: [upper]
  twenties:
    run: groups.cwl
    in: {files: upper/upper, size: {default: 20}}
    out: [groups]
  merge:
    run: merge.cwl
    scatter: parts
    in: {parts: twenties/groups}
    out: [merged]
outputs:
  merged: {type: {type: array, items: {type: array, items: File}}, outputSource: merge/merged}

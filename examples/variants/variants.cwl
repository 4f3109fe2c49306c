# Calls each sample's variants from paired reads. See README.md.
cwlVersion: v1.2
class: Workflow
id: variants
$namespaces: {dirac: 'https://diracgrid.org/cwl#', edam: 'http://edamontology.org/'}
requirements: {MultipleInputFeatureRequirement: {}}
hints: {dirac:Workgraph: {}}
inputs:
  genome: {type: File, default: {class: File, location: data/genome.fa, format: edam:format_1929}}
  forward: {type: 'File[]', dirac:Feeder: {name: Files, args: {list: data/samples.csv, file_column: forward}}}
  reverse: {type: 'File[]', dirac:Feeder: {name: Files, args: {list: data/samples.csv, file_column: reverse}}}
steps:
  index:
    hints: {dirac:Transformation: {}}
    run: tools/index.cwl
    in: {sequences: genome}
    out: [index]
  trim:
    hints: {dirac:Transformation: {}}
    run: tools/trim.cwl
    in: {fastq1: forward, fastq2: reverse}
    out: [out_fastq1, out_fastq2, json_report]
  align:
    hints: {dirac:Transformation: {}}
    run: tools/align.cwl
    in: {index: index/index, input_files: [trim/out_fastq1, trim/out_fastq2]}
    out: [reads_stdout]
  sort:
    hints: {dirac:Transformation: {}}
    run: tools/sort.cwl
    in: {unsorted_alignments: align/reads_stdout, force_format: {default: BAM}}
    out: [sorted_alignments]
  merge:
    hints: {dirac:Transformation: {packer: {name: ByKey, args: {keys: [sample]}}}}
    run: tools/merge.cwl
    in: {bams: sort/sorted_alignments, output_name: {default: merged.bam}}
    out: [bam_merged]
  call:
    hints: {dirac:Transformation: {}}
    run: tools/call.cwl
    in: {genome: genome, alignments: merge/bam_merged}
    out: [calls]
  report:
    hints: {dirac:Transformation: {packer: {name: All}}}
    run: tools/report.cwl
    in: {calls: call/calls, trimming: trim/json_report}
    out: [report]
outputs:
  calls: {type: 'File[]', outputSource: call/calls, dirac:Name: '{sample}.vcf'}
  report: {type: File, outputSource: report/report, dirac:Name: '{basename}'}

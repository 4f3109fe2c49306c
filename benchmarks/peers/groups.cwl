cwlVersion: v1.2
requirements:
  InlineJavascriptRequirement: {}
class: ExpressionTool
inputs: {files: Any, size: int}
outputs: {groups: {type: {type: array, items: {type: array, items: File}}}}
expression: |
  ${
    var files = [].concat.apply([], inputs.files), groups = [];
    for (var i = 0; i < files.length; i += inputs.size) groups.push(files.slice(i, i + inputs.size));
    return {groups: groups};
  }

"""From a CWL document to a workgraph definition, with every problem reported at once."""

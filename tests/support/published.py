"""The contracts in schema/, generated from the code. `python -m tests.support.published` rewrites them."""

import json
from pathlib import Path

from pydantic.json_schema import models_json_schema

from tsworkers.api.app import create_app
from tsworkers.db.tables import ddl
from tsworkers.model.hints import Plugin, TransformationHint, WorkgraphHint
from tsworkers.model.jobs import StatusReport
from tsworkers.settings import Settings

SCHEMA = Path(__file__).parents[2] / "schema"
_HINTS = {
    "dirac:Workgraph": WorkgraphHint,
    "dirac:Transformation": TransformationHint,
    "dirac:Feeder": Plugin,
}


def contracts():
    references, definitions = models_json_schema(
        [(model, "validation") for model in _HINTS.values()]
    )
    hints = {
        "type": "object",
        "properties": {name: references[model, "validation"] for name, model in _HINTS.items()},
    }
    documents = {
        "hints.json": hints | definitions,
        "status-report.json": StatusReport.model_json_schema(),
        "configuration.json": Settings.model_json_schema(),
        "openapi.json": create_app(None).openapi(),
    }
    return {"tsworkers.sql": ddl()} | {
        name: json.dumps(value, indent=1) + "\n" for name, value in documents.items()
    }


if __name__ == "__main__":
    for name, text in contracts().items():
        (SCHEMA / name).write_text(text)

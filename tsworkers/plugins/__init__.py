"""Everything that a plugin's author needs to import. The built-ins are in the modules beside it."""

from tsworkers.model.entities import Overview, Transformation, Workgraph
from tsworkers.model.hints import Strict
from tsworkers.model.proposals import (
    AcceptScout,
    Delay,
    DisableFeeder,
    EnableFeeder,
    ExtendScout,
    FailedInput,
    Flush,
    Input,
    NoMoreInputs,
    Parcel,
    Pause,
    PooledInput,
    Quarantine,
    Reject,
    Replica,
    Retry,
    SetFeederArgs,
    SetFeederState,
    SetHookState,
    Split,
    Verdict,
)
from tsworkers.model.queries import CatalogueFile, Conditions
from tsworkers.model.statuses import ActionResult, Failure, InputStatus, ParcelStatus
from tsworkers.ports import Catalogue, Partners, WorkgraphView
from tsworkers.settings import Settings
from tsworkers.storage import Storage

# The name under which plugins import it.
Member = Transformation

__all__ = [
    "AcceptScout",
    "ActionResult",
    "Catalogue",
    "CatalogueFile",
    "Conditions",
    "Delay",
    "DisableFeeder",
    "EnableFeeder",
    "ExtendScout",
    "FailedInput",
    "Failure",
    "Flush",
    "Input",
    "InputStatus",
    "Member",
    "NoMoreInputs",
    "Overview",
    "Parcel",
    "ParcelStatus",
    "Partners",
    "Pause",
    "PooledInput",
    "Quarantine",
    "Reject",
    "Replica",
    "Retry",
    "SetFeederArgs",
    "SetFeederState",
    "SetHookState",
    "Settings",
    "Split",
    "Storage",
    "Strict",
    "Transformation",
    "Verdict",
    "Workgraph",
    "WorkgraphView",
]

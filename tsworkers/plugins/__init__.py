"""Everything that a plugin's author needs to import. The built-ins import nothing else."""

from tsworkers.model import limits, places
from tsworkers.model.cells import column_name, count_in, number_in, value_of
from tsworkers.model.definition import LEVEL_KEY
from tsworkers.model.entities import Overview, Transformation, Workgraph
from tsworkers.model.errors import BadRequest, NoInput, Unavailable, suggest
from tsworkers.model.hints import Strict
from tsworkers.model.identity import Json, file_key, storable
from tsworkers.model.limits import MIB
from tsworkers.model.paging import PAGE, pages
from tsworkers.model.proposals import (
    AcceptScout,
    Delay,
    DisableFeeder,
    EnableFeeder,
    ExtendScout,
    FailedInput,
    FailureDecision,
    FeederProposal,
    Flush,
    HookOperation,
    Input,
    NoMoreInputs,
    PackerProposal,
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
from tsworkers.model.queries import Bound, CatalogueFile, Conditions
from tsworkers.model.ranges import RANGE_KEY
from tsworkers.model.statuses import (
    LIVE_INPUTS,
    LIVE_PARCELS,
    ActionResult,
    Failure,
    InputStatus,
    ParcelStatus,
)
from tsworkers.model.wording import plural
from tsworkers.plugins.declarations import (
    CutsRanges,
    Flushes,
    ReadsStreams,
    Reduces,
    RunsProcess,
    SignOff,
)
from tsworkers.ports import Catalogue, Housekeeping, Inspection, Partners, Progress, WorkgraphView
from tsworkers.settings import HOST, Settings
from tsworkers.storage import Storage, lfn_in_place
from tsworkers.storage.element import Entry
from tsworkers.storage.lists import read_list_at, read_rows_at, with_decimals_as_numbers

# Plugins may import it under either name.
Member = Transformation

__all__ = [
    "HOST",
    "LEVEL_KEY",
    "LIVE_INPUTS",
    "LIVE_PARCELS",
    "MIB",
    "PAGE",
    "RANGE_KEY",
    "AcceptScout",
    "ActionResult",
    "BadRequest",
    "Bound",
    "Catalogue",
    "CatalogueFile",
    "Conditions",
    "CutsRanges",
    "Delay",
    "DisableFeeder",
    "EnableFeeder",
    "Entry",
    "ExtendScout",
    "FailedInput",
    "Failure",
    "FailureDecision",
    "FeederProposal",
    "Flush",
    "Flushes",
    "HookOperation",
    "Housekeeping",
    "Input",
    "InputStatus",
    "Inspection",
    "Json",
    "Member",
    "NoInput",
    "NoMoreInputs",
    "Overview",
    "PackerProposal",
    "Parcel",
    "ParcelStatus",
    "Partners",
    "Pause",
    "PooledInput",
    "Progress",
    "Quarantine",
    "ReadsStreams",
    "Reduces",
    "Reject",
    "Replica",
    "Retry",
    "RunsProcess",
    "SetFeederArgs",
    "SetFeederState",
    "SetHookState",
    "Settings",
    "SignOff",
    "Split",
    "Storage",
    "Strict",
    "Transformation",
    "Unavailable",
    "Verdict",
    "Workgraph",
    "WorkgraphView",
    "column_name",
    "count_in",
    "file_key",
    "lfn_in_place",
    "limits",
    "number_in",
    "pages",
    "places",
    "plural",
    "read_list_at",
    "read_rows_at",
    "storable",
    "suggest",
    "value_of",
    "with_decimals_as_numbers",
]

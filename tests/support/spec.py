"""The four diagrams of the specification, written out apart from the product's tables."""

_DIAGRAMS = {
    "workgraph": """
        *>New New>Scouting New>Active Scouting>Approving Approving>ApprovingBlocked
        ApprovingBlocked>Approving Approving>Scouting ApprovingBlocked>Scouting Approving>Active
        Active>Finalizing Finalizing>Active Finalizing>Completed Completed>Archiving
        Archiving>Archived New>Cancelling Scouting>Cancelling Approving>Cancelling
        ApprovingBlocked>Cancelling Active>Cancelling Finalizing>Cancelling Cancelling>Cancelled""",
    "transformation": """
        *>New New>Active New>Paused New>Cancelling Active>Paused Paused>Active Active>Finalizing
        Paused>Finalizing Finalizing>FinalizingBlocked FinalizingBlocked>Finalizing
        Finalizing>Finalized Finalizing>Active FinalizingBlocked>Active Finalized>Active
        Finalized>Completed Completed>Archiving Archiving>ArchivingBlocked
        ArchivingBlocked>Archiving Archiving>Archived Active>Cancelling Paused>Cancelling
        Finalizing>Cancelling FinalizingBlocked>Cancelling Finalized>Cancelling
        Cancelling>CancellingBlocked CancellingBlocked>Cancelling Cancelling>Cancelled""",
    "input": """
        *>Unassigned *>Processed Unassigned>Assigned Unassigned>Problematic Assigned>Processed
        Assigned>Split Assigned>Failed Failed>Unassigned Failed>Split Failed>Problematic
        Problematic>Unassigned Problematic>NotProcessed Unassigned>NotProcessed
        Assigned>NotProcessed Failed>NotProcessed""",
    "parcel": """
        *>Unassigned *>Done Unassigned>Reserved Reserved>Assigned Reserved>Unassigned
        Reserved>Completing Assigned>Completing Completing>Done Completing>PartiallyDone
        Completing>Cancelled Completing>Failed Assigned>Failed Unassigned>Cancelled""",
}
EDGES = {f"{entity} {edge}" for entity, edges in _DIAGRAMS.items() for edge in edges.split()}

TRANSFORMATION_STATES = {
    "New": {"New"},
    "Scouting": {"Active", "Paused"},
    "Approving": {"Active", "Paused"},
    "ApprovingBlocked": {"Active", "Paused"},
    "Active": {"Active", "Paused"},
    "Finalizing": {"Finalizing", "FinalizingBlocked", "Finalized"},
    "Completed": {"Completed"},
    "Archiving": {"Archiving", "ArchivingBlocked", "Archived"},
    "Archived": {"Archived"},
    "Cancelling": {"Cancelling", "CancellingBlocked", "Cancelled"},
    "Cancelled": {"Cancelled"},
}

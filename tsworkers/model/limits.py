"""Stated limits, set well above real use. docs/reference/limits.md lists them for users."""

KIB = 1024
MIB = 1024 * KIB

# One YAML or JSON file. Parsing takes about a second per 100 KiB.
DOCUMENT_BYTES = 1 * MIB
# A document with its tools and the small files that they name.
BUNDLE_BYTES = 16 * MIB
BUNDLE_FILES = 2000
DOCUMENT_DEPTH = 64
# Counted with aliases and imports expanded, which is what a "billion laughs" file inflates.
DOCUMENT_NODES = 200_000

# A bundle in base64, with room to spare.
REQUEST_BYTES = 32 * MIB
PAGE_ROWS = 10_000

DESCRIPTOR_BYTES = 64 * KIB
# A B-tree entry holds about 2,700 bytes.
LFN_BYTES = 2048
PLUGIN_STATE_BYTES = 1 * MIB
PARCEL_INPUTS = 100_000
# A file's ranges are fed in one transaction.
FILE_RANGES = 100_000

STATUS_REPORT_BYTES = 16 * MIB
# Of a longer log, the start and the end are kept.
LOG_BYTES = 16 * MIB
LOG_TAIL_BYTES = 2 * KIB
REASON_CHARACTERS = 2000

# A `Files` feeder's list: a few million rows.
LIST_BYTES = 256 * MIB
# A workgraph's constants are read once, for their checksums, up to this much in all.
CHECKSUMMED_CONSTANT_BYTES = 1024 * MIB
LINEAGE_FILES = 10_000

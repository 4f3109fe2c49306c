"""The audit catches each kind of corruption."""

import pytest

from tests.support.documents import group, integers, step

CORRUPTIONS = [
    (
        "processed-once",
        "INSERT INTO parcels (transformation_id, status, input_ids) VALUES (1, 'Done', '{1}')",
    ),
    ("processed-once", "UPDATE parcels SET input_ids = '{}' WHERE id = 1"),
    ("processed-once", "UPDATE inputs SET status = 'NotProcessed' WHERE id = 1"),
    (
        "one-live-parcel",
        "INSERT INTO parcels (transformation_id, status, input_ids) SELECT 1, 'Unassigned', '{2}' FROM generate_series(1, 2)",
    ),
    ("one-live-parcel", "UPDATE inputs SET status = 'Assigned' WHERE id = 1"),
    ("splits-closed", "UPDATE inputs SET status = 'Split' WHERE id = 1"),
    ("splits-closed", "UPDATE inputs SET parent_id = 1 WHERE id = 2"),
    (
        "counters",
        "UPDATE counters SET count = count + 1 WHERE entity = 'parcels' AND status = 'Done'",
    ),
    ("counters", "DELETE FROM counters WHERE entity = 'inputs'"),
    ("edge-exact", "DELETE FROM inputs WHERE id = 5"),
    ("edge-exact", "UPDATE inputs SET lfn = '/stranger' WHERE id = 5"),
    ("outputs-registered", "DELETE FROM files WHERE id = 2"),
    ("outputs-registered", "UPDATE files SET number = 1 WHERE id = 2"),
    ("outputs-registered", "UPDATE parcels SET status = 'Failed' WHERE id = 1"),
    ("files", "DELETE FROM replicas WHERE file_id = 1"),
    ("files", lambda path: path.unlink()),
    ("files", lambda path: path.write_text("longer\n")),
    ("files", lambda path: path.write_text("x" * path.stat().st_size)),
]


@pytest.mark.parametrize(("check", "corrupt"), CORRUPTIONS)
def test_it_exits_1_and_names_the_offenders(world, cli, check, corrupt):
    w = world.run(integers(3), step("a"), step("b", packer=group(2)), backend="workers")
    cli("audit", w)
    if callable(corrupt):
        (path := world.stored()[0]).chmod(0o644)
        corrupt(path)
    else:
        world.sql(corrupt)
    report, _ = cli("audit", w, "--json", status=1)
    assert [finding["offenders"] for finding in report["findings"] if finding["check"] == check]

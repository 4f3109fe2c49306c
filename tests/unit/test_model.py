"""The transition tables, input identity and the packers' caps."""

import pytest
import rfc8785
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from tests.support.spec import EDGES
from tsworkers.model import machines
from tsworkers.model.identity import input_hash
from tsworkers.model.statuses import InputStatus
from tsworkers.plugins import PooledInput
from tsworkers.plugins.packers.runs import ByGroupSizeRunArgs, by_group_size_run
from tsworkers.plugins.packers.sizes import BySizeArgs


def test_the_transition_tables_are_the_diagrams_edge_for_edge():
    tables = (machines.WORKGRAPH, machines.TRANSFORMATION, machines.INPUT, machines.PARCEL)
    assert {
        f"{m.entity} {old or '*'}>{new}"
        for m in tables
        for old, ends in m.edges.items()
        for new in ends
    } == EDGES


def test_an_edge_that_is_not_there_is_refused():
    with pytest.raises(machines.IllegalTransition):
        machines.INPUT.check(InputStatus.PROCESSED, InputStatus.UNASSIGNED)


def test_input_hashes_are_the_published_ones():
    assert input_hash("/a", None) == "3766f0b6d583faa4612bb2d063f45e75"
    assert input_hash(None, {"Seed": 1}) == "6a4053eee9788bec97177815ffabf95d"


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=50)


@given(
    texts,
    st.dictionaries(
        texts | st.sampled_from("aB_1"),
        texts | st.integers(-(2**53) + 1, 2**53 - 1) | st.booleans(),
        max_size=3,
    ),
)
def test_the_short_cut_for_plain_descriptors_is_the_canonical_form(lfn, descriptor):
    assert input_hash(lfn, descriptor) == xxhash.xxh3_128_hexdigest(
        rfc8785.dumps({"Descriptor": descriptor, "LFN": lfn})
    )


@pytest.mark.parametrize(
    ("size", "expected"),
    [(2, 2 * 10**9), (0.5, 5 * 10**8), ("500 MB", 5 * 10**8), ("1GiB", 2**30), ("3", 3 * 10**9)],
)
def test_a_group_size_is_gigabytes_unless_it_has_a_unit(size, expected):
    assert BySizeArgs(group_size=size).max_bytes == expected


@given(
    files=st.lists(st.tuples(st.integers(0, 150), st.sampled_from([None, 1, 2])), max_size=60),
    max_files=st.integers(1, 8),
    flush=st.booleans(),
    feeder_active=st.booleans(),
)
def test_byte_and_file_caps_hold_in_a_flush_too(files, max_files, flush, feeder_active):
    inputs = [
        PooledInput(id_, f"/{id_}", size, {"run": run} if run else {})
        for id_, (size, run) in enumerate(files)
    ]
    args = ByGroupSizeRunArgs(group_size="100 B", max_files=max_files)
    parcels = [
        p.input_ids
        for p in by_group_size_run(
            packer_args=args,
            inputs=inputs,
            flush=flush,
            feeder_active=feeder_active,
            catalogue=None,
        )
    ]
    for ids in parcels:
        assert 1 <= len(ids) <= max_files
        assert len(ids) == 1 or sum(files[id_][0] for id_ in ids) <= 100
        assert len({files[id_][1] for id_ in ids}) == 1
    packed = sorted(id_ for ids in parcels for id_ in ids)
    assert packed == sorted(set(packed))
    assert len(files) - len(packed) <= (0 if flush or not feeder_active else 3 * (max_files - 1))

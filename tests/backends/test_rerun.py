"""`job rerun`: a past parcel, on the user's own machine."""

import json

from tests.support.documents import CAT, TEXTS, retries, step, write_texts


def test_a_failed_parcel_is_run_again_without_a_trace(world, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TSWORKERS_STORAGE", json.dumps({"data": {"url": str(world.data)}}))
    lines, mended = write_texts(world.directory, 1), tmp_path / "mended"
    script = f"[ -e {mended} ] || {{ echo not mended; exit 3; }}; {CAT}"
    world.run(TEXTS, step("only", script, hooks=retries(max_errors=1)), backend="workers")
    before = world.sql("SELECT id, status FROM parcels"), world.stored()
    [(parcel, _)] = before[0]

    out, err = cli("job", "rerun", parcel, "--outdir", tmp_path / "first", status=1)
    assert f"Parcel {parcel} failed: sh exited with code 3" in out
    assert "not mended" in err

    mended.touch()
    monkeypatch.chdir(tmp_path)
    outcome, _ = cli("job", "rerun", parcel, "--json")
    [output] = outcome["outputs"]
    assert (tmp_path / f"parcel-{parcel}" / output["path"]).read_text().splitlines() == lines
    assert (world.sql("SELECT id, status FROM parcels"), world.stored()) == before
    cli("job", "rerun", parcel + 1, status=1)

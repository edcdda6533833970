"""A model's description lists its findings."""

import kdeclf
from tests.support import blobs, frame_of


def test_every_description_lists_the_findings(run, write):
    table = frame_of(*blobs(150, apart=0.5))
    table["outcome"] = table.y.map({0: "paid", 1: "late", 2: "lost"})
    fitted = run("fit", write(table), "--label", "y", "--json").json
    [leak] = [finding for finding in fitted["findings"] if finding["code"] == "leak"]
    assert list(leak) == ["code", "column", "found", "evidence", "flag"]
    assert (leak["column"], leak["flag"]) == ("outcome", "--ignore outcome")
    assert "leak" in [warning["code"] for warning in fitted["warnings"]]

    inspected = run("inspect", "model.pkl", "--json").json
    assert inspected["findings"] == fitted["findings"]
    assert inspected == kdeclf.load("model.pkl").describe()
    assert (
        leak
        in run("update", "model.pkl", write(table.assign(x0=table.x0 + 0.1)), "-o", "new.pkl", "--json").json[
            "findings"
        ]
    )
    assert leak in run("share", "model.pkl", "-o", "shared.pkl", "--json").json["findings"]

def test_the_demo_ends_with_the_gate_catching_the_edit_and_compare_showing_it(
    project, monkeypatch, tmp_path
):
    monkeypatch.setenv("TRIALBOOK_CACHE", str(tmp_path / "cache"))
    printed = project.cli("demo", "shop", code=0).stdout

    gate, compare = printed.split("$ trialbook gate\n")[1].split("$ trialbook compare\n")
    assert gate.startswith("gate: regressed  39 agent calls")
    assert "FAIL refund-double-charge  5/5 -> 0/1  tool not called: create_refund" in gate
    assert compare.startswith("regressed: -10.3 points")
    assert "| +- Double charge: call lookup_order, then apologise warmly." in compare

    monkeypatch.chdir(project.root / "shop")
    project.root /= "shop"
    assert project.git("status", "--short") == ""
    assert "refund-double-charge" in (project.root / "report.html").read_text()

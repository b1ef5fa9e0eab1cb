from phasescope.cli.output import print_findings


def test_a_long_label_has_its_own_line_and_moves_no_other_finding(capsys):
    print_findings("Ranked", "Two models.", {"1. " + "long/" * 10: "0.9", "2. base": "0.8"})
    lines = capsys.readouterr().out.splitlines()[-3:]
    assert lines == ["  1. " + "long/" * 10, " " * 11 + "0.9", "  2. base  0.8"]

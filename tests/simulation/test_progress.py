"""Progress bars."""

from iclnb.simulation.parallel import progress_bar


def test_a_finished_bar_leaves_its_text_and_a_short_one_leaves_nothing(capsys):
    with progress_bar(True, "short", "steps", 2) as bar:
        bar.update(2)
    assert capsys.readouterr().err == ""
    with progress_bar(True, "long", "steps", 2) as bar:
        bar.delay = bar.mininterval = 0
        bar.update(2)
    assert "long: 100%" in capsys.readouterr().err.rpartition("\r")[2]

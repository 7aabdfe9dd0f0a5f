"""This machine as a target."""

from contextlib import closing

from earbench.targets.local import LocalTarget
from earbench.targets.target import Limits


def test_a_script_that_is_ended_does_not_go_on_to_its_next_line(tmp_path):
    waits = f"sleep 300; : >{tmp_path}/went_on"
    script = f"for i in $(seq 20); do ({waits}) & setsid sh -c '{waits}' & done; {waits}"
    with closing(LocalTarget()) as target:
        outcome = target.run(["sh", "-c", script], target.make_folder(), Limits(1, 10_000))
    assert (outcome.ending, outcome.stderr) == ("timeout", b"")
    assert not (tmp_path / "went_on").exists()

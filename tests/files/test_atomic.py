import os

import pytest

from mixtura.files.write.atomic import replacing

RESULTS = "x,component,cluster,probability,log_density\n1.5,0,0,1.0,-2.5\n"


def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text(RESULTS)

    def interrupted():
        with replacing(target, "table of results") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == RESULTS


def test_a_link_and_private_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(mode=0o600)
    link.symlink_to(real)
    with replacing(link, "model") as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("name", ["nowhere/out.csv", ".", "pipe"])
def test_an_unwritable_path_fails_at_once(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="Cannot write"), replacing(tmp_path / name, "model"):
        pass

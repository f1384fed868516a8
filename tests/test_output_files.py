import os
import stat

from regmodel.files import replacing


def test_an_output_file_is_made_in_its_own_folder(tmp_path):
    """On Windows, a file has the permissions of the folder that it was made in, wherever it is moved."""
    with replacing(tmp_path / "plot.png") as scratch:
        scratch.write_text("new")
        assert (scratch.parent, scratch.suffix) == (tmp_path, ".png")
    assert os.listdir(tmp_path) == ["plot.png"]
    (tmp_path / "plain").touch()
    assert (tmp_path / "plot.png").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_private_file_stays_private_while_it_is_rewritten(tmp_path):
    target = tmp_path / "model.json"
    target.touch(0o640)
    before = target.stat().st_mode
    with replacing(target) as scratch:
        scratch.write_text("new")
        assert stat.S_IMODE(scratch.stat().st_mode) & ~before == 0
    assert (target.read_text(), target.stat().st_mode) == ("new", before)

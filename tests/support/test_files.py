"""Every `save` respects what is already at its path, and its errors name that path."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_edu as tg

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and pipes")
SAVERS = {
    "a.json": "tg.nn.MLP(1, [1], seed=0)",
    "a.dot": "tg.draw(tg.Value(1))",
    "a.md": "tg.explain(tg.Value(1))",
}
# Root may write anywhere, so the child becomes nobody, once it has read the library.
AS_A_USER = """
import os, pathlib, tempfile, tinygrad_edu as tg
thing = {thing}
if os.geteuid() == 0:
    os.setuid(65534)
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.mkdir("work")
    (path := pathlib.Path("work/{name}")).write_text("old")
    os.chmod("{protected}", 0o555)
    try:
        thing.save(path)
    except PermissionError as error:
        print(error.filename, path.read_text(), *os.listdir("work"))
"""


@pytest.fixture(params=SAVERS)
def name(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


@pytest.fixture
def save(name):
    return eval(SAVERS[name], {"tg": tg}).save


@pytest.mark.parametrize("protected", ["work/{}", "work"])
def test_write_protection_holds(name, protected):
    code = AS_A_USER.format(thing=SAVERS[name], name=name, protected=protected.format(name))
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == [f"work/{name}", "old", name]


@pytest.mark.parametrize(
    "prepare, path, code",
    [
        (os.mkdir, "{}", errno.EISDIR),
        (lambda name: None, "{}/", errno.EISDIR),
        (lambda name: Path("file").touch(), "file/{}", errno.ENOTDIR),
        (lambda name: os.symlink(name, name), "{}", errno.ELOOP),
        (lambda name: None, "x" * 300 + "{}", errno.ENAMETOOLONG),
    ],
    ids=["folder", "slash", "under a file", "loop", "long"],
)
def test_an_error_names_the_path_as_given(save, name, prepare, path, code):
    prepare(name)
    before, path = os.listdir(), path.format(name)
    with pytest.raises(OSError) as caught:
        save(path)
    assert (caught.value.errno, caught.value.filename, caught.value.filename2) == (code, path, None)
    assert os.listdir() == before


def test_a_full_disk_leaves_the_old_file(save, name, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path(name).write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space.*{name}"):
        save(name)
    assert Path(name).read_text() == "old" and os.listdir() == [name]


def test_folders_are_made_a_link_is_followed_and_the_mode_is_kept(save, name):
    save(real := Path("new", "folder", name))
    content = real.read_bytes()
    real.write_text("old")
    real.chmod(0o640)
    os.symlink(real, name)
    save(name)
    assert os.path.islink(name) and real.read_bytes() == content
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_pipe_is_written_to_and_stays_a_pipe(save, name):
    save(plain := Path("plain", name))
    os.mkfifo(name)
    with open(os.open(name, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save(name)
        assert reader.read() == plain.read_bytes() and Path(name).is_fifo()

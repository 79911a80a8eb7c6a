"""The meshes of the suite `household`: a user's copy, and the download, from a local server."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_sim.household import ycb

FILES = {"mug/textured.obj": b"v 0 0 0\n", "mug/textured.mtl": b"newmtl a\n"}
CHECKSUMS = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_VLA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "ycb" / "mug").mkdir(parents=True)
    for name, content in FILES.items():
        (tmp_path / "ycb" / name).write_bytes(content)
    return tmp_path / "ycb"


@pytest.fixture
def server(copy):
    handler = partial(SimpleHTTPRequestHandler, directory=copy)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def test_files_are_downloaded_once_with_credit_and_again_if_damaged(server):
    notes = []
    folder = ycb.download(server.url, CHECKSUMS, notes.append)
    assert ycb.download(server.url, CHECKSUMS, notes.append) == folder
    assert len(notes) == 1
    assert "Calli et al., CC BY 4.0" in notes[0]
    (folder / "mug/textured.obj").write_bytes(b"v 0")
    ycb.download(server.url, CHECKSUMS, notes.append)
    assert notes[1].startswith("Downloading 1 ")
    assert {name: (folder / name).read_bytes() for name in FILES} == FILES


def test_a_wrong_or_missing_download_is_not_kept(server, copy, tmp_path):
    (copy / "mug/textured.obj").write_bytes(b"a login page")
    with pytest.raises(ConfigurationError, match=r"wrong checksum.*--ycb"):
        ycb.download(server.url, CHECKSUMS, print)
    (copy / "mug/textured.obj").unlink()
    with pytest.raises(ConfigurationError, match=r"Cannot download.*not found.*--ycb"):
        ycb.download(server.url, CHECKSUMS, print)
    assert not [path for path in (tmp_path / "home").rglob("*") if path.is_file()]


def test_with_no_connection_the_message_names_the_way_out(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(ConfigurationError, match=r"refused.*--ycb or EDGE_VLA_YCB"):
        ycb.download(server.url, CHECKSUMS, print)


def test_a_named_folder_is_the_root_or_the_ycb_folder_and_is_checked(copy, monkeypatch):
    monkeypatch.setattr(ycb, "pinned_checksums", lambda: CHECKSUMS)
    monkeypatch.setenv("EDGE_VLA_YCB", str(copy.parent))
    assert ycb.mesh_folder(None, pytest.fail) == ycb.mesh_folder(copy, pytest.fail) == copy
    with pytest.raises(InputError, match=r"nowhere/mug/textured.obj: No such file"):
        ycb.mesh_folder(copy / "nowhere", pytest.fail)
    (copy / "mug/textured.mtl").write_bytes(b"changed")
    with pytest.raises(InputError, match=r"textured.mtl: its checksum is wrong"):
        ycb.mesh_folder(None, pytest.fail)

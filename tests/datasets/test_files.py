import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pooch
import pytest

from riskbound.datasets import _files, load_arrhythmia
from riskbound.datasets._files import DataFile, locate

CONTENT = b"1,2,3\n"
FILE = DataFile("toys", "toy.data", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    """A loopback server in the archive's place, and an empty cache."""
    served = tmp_path / "archive" / FILE.folder / FILE.name
    served.parent.mkdir(parents=True)
    served.write_bytes(CONTENT)
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "archive"))
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()

    def stop():
        server.shutdown()
        server.server_close()
        thread.join()

    monkeypatch.setattr(_files, "ARCHIVE", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("RISKBOUND_DATA", raising=False)
    yield SimpleNamespace(served=served, requests=requests, cache=tmp_path / "cache", stop=stop)
    stop()


def test_a_file_is_downloaded_once_and_then_works_offline(archive):
    assert locate(FILE, None).read_bytes() == CONTENT
    archive.stop()
    assert locate(FILE, None) == archive.cache / FILE.name
    assert archive.requests == ["/toys/toy.data"]


def test_a_damaged_cached_copy_is_replaced():
    locate(FILE, None).write_bytes(CONTENT[:3])
    assert locate(FILE, None).read_bytes() == CONTENT


def test_a_wrong_download_is_refused_and_not_kept(archive):
    archive.served.write_bytes(b"<html>Please log in</html>")
    with pytest.raises(ValueError, match="checksum"):
        locate(FILE, None)
    assert not any(archive.cache.iterdir())


@pytest.mark.parametrize("offline", [True, False])
def test_a_failed_download_says_where_to_put_the_file(archive, offline):
    if offline:
        archive.stop()
    with pytest.raises(ValueError, match="Could not download") as caught:
        load_arrhythmia()
    for part in ("/arrhythmia/arrhythmia.data", str(archive.cache), "--data", "RISKBOUND_DATA"):
        assert part in str(caught.value)


@pytest.mark.parametrize("subfolder", ["", "paper"])
def test_a_named_folder_is_read_without_the_network(archive, tmp_path, monkeypatch, subfolder):
    copy = tmp_path / "mine" / subfolder / FILE.name
    copy.parent.mkdir(parents=True)
    copy.write_bytes(CONTENT)
    monkeypatch.setenv("RISKBOUND_DATA", str(tmp_path / "mine"))
    assert locate(FILE, None) == copy
    monkeypatch.setenv("RISKBOUND_DATA", str(tmp_path / "elsewhere"))
    assert locate(FILE, tmp_path / "mine") == copy
    assert archive.requests == []


def test_a_named_folder_with_no_sound_copy_is_left_alone(archive, tmp_path):
    with pytest.raises(ValueError, match=r"There is no toy\.data in"):
        locate(FILE, tmp_path)
    (tmp_path / FILE.name).write_bytes(b"edited")
    with pytest.raises(ValueError, match="damaged or altered"):
        locate(FILE, tmp_path)
    assert (tmp_path / FILE.name).read_bytes() == b"edited"
    assert archive.requests == []

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from phasescope.core.errors import InputError
from phasescope.training.data.images import open_images
from phasescope.training.data.images.download import PUBLIC_SETS, PublicSet

FILES = {
    "train-images-idx3-ubyte.gz": gzip.compress(b"\0\0\x08\x03" + b"\0\0\0\2" * 3 + bytes(8)),
    "train-labels-idx1-ubyte.gz": gzip.compress(b"\0\0\x08\x01\0\0\0\2\4\7"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if content := self.server.files.get(self.path[1:]):  # Otherwise it hangs up.
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a public set called "toy", which is cached in tmp_path/toy."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = dict(FILES), 0
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setitem(PUBLIC_SETS, "toy", PublicSet(address, sums))
        monkeypatch.setenv("PHASESCOPE_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_set_is_downloaded_once(server):
    for _ in range(2):
        assert open_images("toy").labels.names == ("4", "7")
    assert server.requests == 2


def test_a_cut_off_download_is_not_kept(server, tmp_path):
    server.files = {name: content[:-1] for name, content in FILES.items()}
    with pytest.raises(InputError, match="does not match"):
        open_images("toy")
    assert not list(tmp_path.glob("toy/*ubyte*"))
    server.files = FILES
    assert len(open_images("toy")) == 2


def test_out_of_reach_the_error_says_where_to_put_the_files(server, tmp_path):
    server.files = {}
    with pytest.raises(InputError) as caught:
        open_images("toy")
    assert f"put {' and '.join(FILES)} in {tmp_path / 'toy'}" in str(caught.value)
    for name, content in FILES.items():
        (tmp_path / "toy" / name).write_bytes(content)
    assert len(open_images("toy")) == 2


def test_a_damaged_cache_is_fetched_again(server, tmp_path):
    open_images("toy")
    (tmp_path / "toy/train-labels-idx1-ubyte.gz").write_bytes(b"rot")
    assert open_images("toy").labels.names == ("4", "7")
    assert server.requests == 3

import concurrent.futures
import hashlib
import http.server
import logging
import re
import socket
import threading

import pytest

from psrmoe import InputError
from psrmoe.data import cwru, download, pu
from tests.data import layouts


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PSRMOE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(download.time, "sleep", lambda seconds: None)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves CWRU on loopback. `faults` lists what goes wrong with the next requests."""
    layouts.write_cwru(tmp_path / "served")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests.append(self.path)
            fault = served.faults.pop(0) if served.faults else None
            if isinstance(fault, int):
                return self.send_error(fault)
            content = (tmp_path / "served" / self.path[1:]).read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"cut": content[:99], "wrong": content[::-1], None: content}[fault])

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.faults = [], []
        monkeypatch.setattr(cwru, "URL", f"http://127.0.0.1:{served.server_port}/{{name}}")
        for path in (tmp_path / "served").iterdir():
            monkeypatch.setitem(
                cwru.SHA256, int(path.stem), hashlib.sha256(path.read_bytes()).hexdigest()
            )
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        yield served
        served.shutdown()


def test_retries_then_never_downloads_again(server, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("psrmoe"), "propagate", True)
    server.faults += ["cut", 503, "wrong"]
    with caplog.at_level(logging.INFO, "psrmoe"):
        first = cwru.load((0,))
    assert "Downloading 10 files, about 33 MB" in caplog.text
    assert not first.notes
    assert cwru.load((0,)).digest() == first.digest()
    assert len(server.requests) == 13


def test_only_what_the_data_folder_lacks_is_downloaded(server, tmp_path, monkeypatch):
    layouts.write_cwru(tmp_path / "data/cwru")
    (tmp_path / "data/cwru/209.mat").unlink()
    monkeypatch.setenv("PSRMOE_DATA", str(tmp_path / "data"))
    assert len(cwru.load((0,)).examples) == 10
    assert server.requests == ["/209.mat"]
    assert not (tmp_path / "data/cwru/209.mat").exists()


@pytest.mark.parametrize(
    ("fault", "cause"), [("wrong", "wrong hash"), ("cut", "broke off"), (404, "404")]
)
def test_a_failed_download_leaves_no_file(server, tmp_path, fault, cause):
    server.faults += [fault] * download.ATTEMPTS
    with pytest.raises(InputError, match=cause):
        cwru.load((0,))
    assert not any(p.is_file() and p.stat().st_size for p in (tmp_path / "cache").rglob("*"))


@pytest.fixture
def dead_url():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/{{name}}"


def test_with_no_network_the_error_names_both_ways_out(dead_url, monkeypatch):
    monkeypatch.setattr(cwru, "URL", dead_url)
    with pytest.raises(InputError, match=r"(?s)cannot be reached.*PSRMOE_DATA.*:demo"):
        cwru.load((0,))


def test_a_mirror_stands_in(server, dead_url, tmp_path):
    urls = tuple(url.format(name="97.mat") for url in (dead_url, cwru.URL))
    paths = download.fetch(
        [download.RemoteFile("cwru", "97.mat", urls, f"sha256:{cwru.SHA256[97]}", 1)]
    )
    assert paths["97.mat"].read_bytes() == (tmp_path / "served/97.mat").read_bytes()


def test_a_busy_server_is_tried_again_after_a_wait(server, monkeypatch):
    waits = []
    monkeypatch.setattr(download.time, "sleep", waits.append)
    server.faults += [429, 429]
    download.fetch(cwru.files("load0")[:1])
    assert (len(server.requests), waits) == (3, [0, 5, 10])


@pytest.mark.parametrize("content", [b"", b"<html>Sorry</html>"])
def test_a_bad_file_in_the_cache_is_fetched_again(server, tmp_path, content):
    (file,) = cwru.files("load0")[:1]
    file.cached.parent.mkdir(parents=True)
    file.cached.write_bytes(content)
    assert (
        download.fetch([file])[file.name].read_bytes() == (tmp_path / "served/97.mat").read_bytes()
    )


def test_those_who_start_together_fetch_each_file_once(server):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(download.fetch, [cwru.files("load0")] * 4))
    assert len(server.requests) == 10


def test_every_paderborn_archive_has_its_hash():
    hashes = {file.known_hash for part in pu.PARTS for file in pu.files(part)}
    assert len(hashes) == 20
    assert all(re.fullmatch("sha256:[0-9a-f]{64}", known) for known in hashes)

"""What the hub's refusals say, from a stand-in for it on loopback."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

ASK = """
import sys, time
from auditor.inputs.models.hub import download
time.sleep = lambda seconds: None  # The client waits between its attempts.
for name in sys.argv[1:]:
    try:
        download(name, ("model.safetensors",), "--backbone")
    except Exception as error:
        print(error)
"""
SAID = {
    "403/x": "status 403",
    "429/x": "wait a few minutes",
    "401/GatedRepo": "accept its terms on the hub's page of 401/GatedRepo and run `hf auth login`",
    "401/RepoNotFound": "no such model is public",
    "404/EntryNotFound": "it has no such file",
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        _, status, code, *_ = self.path.split("/")
        self.send_response(int(status))
        self.send_header("X-Error-Code", code)
        self.end_headers()


@pytest.mark.parametrize("offline", ["0", "1"])
def test_each_refusal_is_told_apart(tmp_path, offline):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        settings = os.environ | own | {"HF_HUB_OFFLINE": offline, "NO_PROXY": "127.0.0.1"}
        said = subprocess.check_output([sys.executable, "-c", ASK, *SAID], env=settings, text=True)
        server.shutdown()
    for line, expected in zip(said.splitlines(), SAID.values(), strict=True):
        assert ("unset HF_HUB_OFFLINE" if offline == "1" else expected) in line

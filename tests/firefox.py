"""Just enough WebDriver BiDi to work a stock Firefox, which Playwright cannot drive."""

import json
import subprocess
import time
from contextlib import contextmanager

import websocket


class Firefox:
    def __init__(self, address):
        self._socket = websocket.create_connection(
            f"{address}/session", timeout=30, suppress_origin=True
        )
        self.send("session.new", capabilities={})
        self._tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        return json.loads(self._socket.recv())["result"]

    def evaluate(self, code):
        options = {"target": {"context": self._tab}, "awaitPromise": False}
        return self.send("script.evaluate", expression=code, **options)["result"].get("value")

    def open(self, address):
        self.send("browsingContext.navigate", context=self._tab, url=address, wait="complete")

    def follow(self, selector):
        self.open(self.evaluate(f"document.querySelector('{selector}').href"))

    def drag(self, selector, across):
        """A click, if `across` is 0."""
        code = f"JSON.stringify(document.querySelector('{selector}').getBoundingClientRect())"
        box = json.loads(self.evaluate(code))
        x, y = int(box["x"] + box["width"] / 2), int(box["y"] + 8)
        actions = [
            {"type": "pointerMove", "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "x": x + across, "y": y},
            {"type": "pointerUp", "button": 0},
        ]
        mouse = {"type": "pointer", "id": "mouse", "actions": actions}
        self.send("input.performActions", context=self._tab, actions=[mouse])


@contextmanager
def started(program, profile, downloads):
    profile.mkdir()
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(v)});" for name, v in prefs.items()]
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--remote-debugging-port", "0", "--profile", profile]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Firefox(next(line for line in process.stderr if "ws://" in line).split()[-1])
        finally:
            process.kill()


def wait_for(path):
    deadline = time.monotonic() + 20
    while not (path.exists() and path.stat().st_size):
        assert time.monotonic() < deadline
        time.sleep(0.1)

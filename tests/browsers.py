"""Headless Chromium and Firefox, driven alike through WebDriver BiDi, with no network."""

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request

import pytest
import websocket

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]

# Under remote control Firefox turns off most of its background work by itself.
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.update.enabled": False,
    "browser.startup.page": 0,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
}

SHIFT, ESCAPE, LEFT, RIGHT = "\ue008", "\ue00c", "\ue012", "\ue014"


class Browser:
    """One tab. Input goes through the browser's own handling, as a reader's would."""

    def __init__(self, name, address, new_session):
        self.name = name
        self.console = []
        self._socket = websocket.create_connection(
            address, timeout=120, suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        self._ids = itertools.count()
        if new_session:
            self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv()))["type"] == "event":
            self.console.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open(self, page, width=1280, height=800):
        self.console.clear()
        size = {"width": width, "height": height}
        self._call("browsingContext.setViewport", context=self._tab, viewport=size)
        self._call(
            "browsingContext.navigate", context=self._tab, url=page.as_uri(), wait="complete"
        )

    def read(self, expression):
        """The value of `expression`, once the page has drawn what it was about to."""
        script = f"""(async () => {{
            await new Promise(requestAnimationFrame);
            await new Promise(setTimeout);
            const all = (selector, within = document) => [...within.querySelectorAll(selector)];
            return JSON.stringify(({expression}) ?? null);
        }})()"""
        target = {"context": self._tab}
        done = self._call("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    @contextlib.contextmanager
    def dark_theme(self):
        def emulate(features):
            self._call(
                "emulation.setMediaFeaturesOverride", contexts=[self._tab], features=features
            )

        emulate({"prefers-color-scheme": "dark"})
        yield
        emulate(None)

    def _perform(self, *sources):
        self._call("input.performActions", context=self._tab, actions=sources)

    def _pointer(self, kind, name, actions):
        return {
            "type": "pointer",
            "id": name,
            "parameters": {"pointerType": kind},
            "actions": actions,
        }

    def point(self, place):
        self._perform(self._pointer("mouse", "mouse", [_move(place)]))

    def drag(self, *path, times=1, holding=None):
        """Presses the mouse along `path`, which for a click is one place."""
        if holding:
            self._keys(("keyDown", holding))
        self._perform(self._pointer("mouse", "mouse", _stroke(path) * times))
        if holding:
            self._keys(("keyUp", holding))

    def touch(self, *paths, times=1):
        """Draws a finger along each of `paths`, all at once."""
        fingers = enumerate(_stroke(path) * times for path in paths)
        self._perform(*(self._pointer("touch", f"finger {i}", stroke) for i, stroke in fingers))

    def press(self, *keys):
        self._keys(*((action, key) for key in keys for action in ("keyDown", "keyUp")))

    def _keys(self, *actions):
        steps = [{"type": action, "value": key} for action, key in actions]
        self._perform({"type": "key", "id": "keys", "actions": steps})


def _move(place):
    return {"type": "pointerMove", "x": round(place[0]), "y": round(place[1])}


def _stroke(path):
    down, up = ({"type": action, "button": 0} for action in ("pointerDown", "pointerUp"))
    return [_move(path[0]), down, *map(_move, path[1:]), up]


@contextlib.contextmanager
def _started(command, announcement, folder):
    """Yields what `announcement` captures from the output, and ends the process group after."""
    environment = {**os.environ, "HOME": str(folder), "TMPDIR": str(folder)}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment, start_new_session=True, **output) as process:
        try:
            yield next(
                found[1] for line in process.stdout if (found := re.search(announcement, line))
            )
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def _installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@contextlib.contextmanager
def chromium(folder):
    flags = CHROMIUM_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
    options = {"binary": _installed("chromium"), "args": flags}
    wanted = {
        "capabilities": {"alwaysMatch": {"webSocketUrl": True, "goog:chromeOptions": options}}
    }
    driver = [_installed("chromedriver"), "--port=0"]
    with _started(driver, r"successfully on port (\d+)", folder) as port:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        reply = direct.open(f"http://127.0.0.1:{port}/session", json.dumps(wanted).encode())
        address = json.load(reply)["value"]["capabilities"]["webSocketUrl"]
        yield Browser("chromium", address.replace("localhost", "127.0.0.1"), new_session=False)


@contextlib.contextmanager
def firefox(folder):
    lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in FIREFOX_PREFERENCES.items())
    (folder / "user.js").write_text("".join(lines))
    command = [_installed("firefox-esr"), "--headless", "--no-remote", "--profile", folder]
    with _started(
        [*command, "--remote-debugging-port=0"], r"listening on (ws://\S+)", folder
    ) as host:
        yield Browser("firefox", f"{host}/session", new_session=True)

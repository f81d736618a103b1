"""A WebDriver BiDi client for stock Firefox, which Playwright cannot drive. It has a subset of Playwright's `Page`."""

import itertools
import json
import os
import signal
import subprocess
from contextlib import closing, contextmanager

import websocket
from harness import TIMEOUT_SECONDS, wait_until

_PREFERENCES = {"network.proxy.type": 0, "ui.prefersReducedMotion": 1, "dom.ipc.processPrelaunch.enabled": False}
_REPORT_VIOLATIONS_SCRIPT = "addEventListener('securitypolicyviolation', (e) => reportError(e.violatedDirective))"


@contextmanager
def open_firefox_page(executable_path, profile_directory):
    """Yield a `FirefoxPage` in a headless Firefox, whose processes are killed afterwards."""
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (profile_directory / "user.js").write_text("".join(lines))
    command = [executable_path, "--headless", "--profile", profile_directory, "--remote-debugging-port=0"]
    environment = os.environ | {"HOME": str(profile_directory)}
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            address_path = profile_directory / "WebDriverBiDiServer.json"
            address = json.loads(wait_until(lambda: address_path.exists() and address_path.read_text()))
            url = f"ws://{address['ws_host']}:{address['ws_port']}/session"
            options = {"timeout": TIMEOUT_SECONDS, "suppress_origin": True, "http_no_proxy": ["*"]}
            with closing(websocket.create_connection(url, **options)) as connection:
                yield FirefoxPage(connection)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


class BidiError(Exception):
    pass


class FirefoxPage:
    """One tab. Selectors are XPath expressions. `errors` collects uncaught exceptions and CSP violations."""

    def __init__(self, connection):
        self._connection, self._command_ids, self.errors = connection, itertools.count(), []
        self._send_command("session.new", capabilities={})
        self._context = self._send_command("browsingContext.create", type="tab")["context"]
        self._send_command("session.subscribe", events=["log.entryAdded"])
        self.add_init_script(_REPORT_VIOLATIONS_SCRIPT)

    def _send_command(self, method, **params):
        command_id = next(self._command_ids)
        self._connection.send(json.dumps({"id": command_id, "method": method, "params": params}))
        while (message := json.loads(self._connection.recv())).get("id") != command_id:
            if message["params"]["type"] == "javascript":
                self.errors.append(message["params"]["text"])
        if message["type"] == "error":
            raise BidiError(f"{method}: {message['error']}: {message['message']}")
        return message["result"]

    def _evaluate_remote(self, expression):
        target = {"context": self._context}
        response = self._send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert response["type"] == "success", response["exceptionDetails"]["text"]
        return response["result"]

    def add_init_script(self, script):
        self._send_command("script.addPreloadScript", functionDeclaration=f"() => {{ {script} }}")

    def goto(self, url):
        self._send_command("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        """Return the primitive value of `expression`."""
        return self._evaluate_remote(expression).get("value")

    def wait_for_selector(self, selector):
        """Return a reference to the first match, once it exists and is enabled, scrolled into view."""
        expression = f"""(() => {{
            const element = document.evaluate({json.dumps(selector)}, document).iterateNext();
            element?.scrollIntoView({{ block: "center" }});
            return element?.disabled ? null : element;
        }})()"""

        def find_element():
            try:
                return self._evaluate_remote(expression).get("sharedId")
            except BidiError:  # A navigation destroyed the document.
                return None

        try:
            return {"sharedId": wait_until(find_element)}
        except AssertionError as error:
            error.add_note(f"no match for {selector} in: {self.evaluate('document.body.innerText')}")
            raise

    def _perform_actions(self, source_type, actions):
        sources = [{"type": source_type, "id": source_type, "actions": actions}]
        self._send_command("input.performActions", context=self._context, actions=sources)

    def click(self, selector):
        origin = {"type": "element", "element": self.wait_for_selector(selector)}
        presses = [{"type": name, "button": 0} for name in ("pointerDown", "pointerUp")]
        self._perform_actions("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def fill(self, selector, text):
        """Type `text` into an empty input."""
        self.click(selector)
        self._perform_actions("key", [{"type": name, "value": key} for key in text for name in ("keyDown", "keyUp")])

    def set_input_files(self, selector, paths):
        element = self.wait_for_selector(selector)
        self._send_command("input.setFiles", context=self._context, element=element, files=[*map(str, paths)])

"""The real `dsh web`, and a user in front of it."""

import json
import re
import signal
import urllib.request
import uuid
from pathlib import Path
from typing import Any

from harness import World, wait_until
from harness.waiting import PATIENCE

PASTE = """(composer, png) => {
  const clipboardData = new DataTransfer();
  const bytes = Uint8Array.from(atob(png), (character) => character.charCodeAt(0));
  clipboardData.items.add(new File([bytes], 'photo.png', { type: 'image/png' }));
  composer.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }));
}"""


class DshServer:
    def __init__(self, world: World, launched_in: Path) -> None:
        self.world, self.launched_in = world, launched_in
        self._start("0")

    def _start(self, port: str) -> None:
        dsh = self.world.agent("dsh")
        host = self.host = self.world.start(
            dsh.program, "web", "--no-open", "--port", port, env=dsh.env(), cwd=self.launched_in
        )

        def has_address() -> bool:
            assert host.process.poll() is None, host.stderr
            found = re.search(r"http://\S+:\d+", host.stdout)
            self.url = found[0] if found else ""
            return bool(found)

        wait_until(has_address, "DSH to listen")

    def restart(self, ended_by: signal.Signals = signal.SIGTERM) -> None:
        self.host.process.send_signal(ended_by)
        self.host.wait()
        self._start(self.url.rpartition(":")[2])

    def ask(self, method: str, **payload: Any) -> Any:
        """Call the API that the page uses."""
        message = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method}
        request = urllib.request.Request(
            f"{self.url}/api/{method}",
            json.dumps(message | {"payload": payload}).encode(),
            {"content-type": "application/json"},
        )
        with urllib.request.urlopen(request) as response:
            result = json.load(response)["result"]
        assert result["ok"], result
        return result["value"]

    def sessions(self, **fields: Any) -> list[Any]:
        return [one for one in self.ask("session.list")["items"] if fields.items() <= one.items()]


class DshWeb(DshServer):
    """DSH with the world's repository as its one workspace, shown in `page`."""

    def __init__(self, world: World, page: Any) -> None:
        super().__init__(world, world.home)
        self.ask("workspace.create", path=str(world.repo))
        self.page = page
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(self.url)
        self.press("Continue")

    def restart(self, ended_by: signal.Signals = signal.SIGTERM) -> None:
        super().restart(ended_by)
        self.page.reload()

    def button(self, name: str) -> Any:
        """The last whose name starts so."""
        return self.page.get_by_role("button", name=re.compile(f"^{re.escape(name)}")).last

    def press(self, name: str) -> None:
        self.button(name).click()

    def see(self, text: str) -> Any:
        found = self.page.get_by_text(text).last
        try:
            found.wait_for()
        except Exception as error:
            error.add_note(f"The page shows:\n{self.page.locator('body').inner_text()}")
            raise
        return found

    def send(self, text: str) -> None:
        self.page.locator("textarea").last.fill(text)
        self.press("Send message")

    def choose(self, button: str, *items: str) -> None:
        """Open a menu of the composer and follow its items."""
        self.press(button)
        for item in items:
            entries = self.page.get_by_role("menu").locator("[role^=menuitem]")
            entries.filter(has_text=re.compile(f"^{re.escape(item)}")).first.click()
        self.page.get_by_role("menu").wait_for(state="hidden")

    def new_session(self, model: str, access: str = "Workspace Write") -> None:
        self.press("New session")
        self.see("Into the Unknown")
        self.choose("Select model", "Model", model)
        self.choose("Access mode", access)

    def choose_errand_preset(self) -> None:
        before = len(self.sessions(agentPreset="errand"))
        self.choose("Standard mode", "Errand")
        wait_until(lambda: len(self.sessions(agentPreset="errand")) > before, "the preset to mount")

    def open(self, title: str) -> None:
        self.page.get_by_role("treeitem").filter(has_text=title).first.click()
        self.page.get_by_role("navigation").get_by_text(title).first.wait_for()

    def branch_at_first_turn(self) -> None:
        self.page.get_by_role("button", name="Branch into a new conversation").first.click()
        self.page.get_by_role("navigation").get_by_text("(1)").wait_for()

    def wait_until_idle(self) -> None:
        wait_until(lambda: not self.sessions(running=True), "DSH to end its turn")
        self.button("Send message").wait_for()

    def paste_image(self, png_base64: str, times: int = 1) -> None:
        for pasted in range(times):
            self.page.locator("textarea").last.evaluate(PASTE, png_base64)
            self.page.get_by_role("button", name="Remove image").nth(pasted).wait_for()

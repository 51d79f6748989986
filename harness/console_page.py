"""Drives a takeover in the console, as an operator would."""

from playwright.sync_api import expect

TIMEOUT_MS = 30_000


def get_console_url(server, api=None):
    """Returns a link that signs in with the key of `api`. Default: the server's first operator key."""
    ticket = (api or server.operator).post("/v1/tickets").json()["ticket"]
    return f"{server.operator_url}/console/#ticket={ticket}"


class ConsolePage:
    def __init__(self, page):
        self.page, self.keyboard = page, page.keyboard
        self.screenshot = page.get_by_alt_text("Live view of the page")
        self.dialog = page.locator("dialog")

    def show_run(self, run):
        self.page.get_by_role("link", name="Runs").wait_for()
        self.page.evaluate("(id) => { location.hash = `runs/${id}` }", run["id"])

    def take_over(self, run):
        self.show_run(run)
        self.click_button("Take over")
        self.wait_for_control()

    def wait_for_control(self):
        self.page.locator(".controlled img[src]").wait_for()
        self.wait_for_new_view()

    def wait_for_new_view(self):
        """The first response may be that of an earlier request, and the second is rendered before the third."""
        for _ in range(3):
            self.page.wait_for_event("response", lambda response: response.url.endswith("/view"))

    def click_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def click_at(self, x, y, screen_width=1280):
        """Clicks the live view where it shows the point (`x`, `y`) of the run's screen."""
        box = self.screenshot.bounding_box()
        scale = box["width"] / screen_width
        self.page.mouse.click(box["x"] + x * scale, box["y"] + y * scale)

    def paste_text(self, text):
        self.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        self.page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
        self.keyboard.press("Control+v")

    def save_login(self, name):
        self.click_button("Save login")
        self.dialog.get_by_label("Login name").fill(name)
        self.click_button("Save")

    def expect_text(self, text, selector="body"):
        expect(self.page.locator(selector)).to_contain_text(text, timeout=TIMEOUT_MS)

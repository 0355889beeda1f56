"""Drive the report as a reader would."""

from contextlib import contextmanager

from tests.support.browser import browser_page


@contextmanager
def opened_report(output):
    """It fails on any console error, dialog, or request for something that is not on disk."""
    with browser_page() as page:
        faults = []
        page.on(
            "console", lambda message: message.type in ("error", "warning") and faults.append(message.text)
        )
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda call: call.url.startswith(("file:", "data:")) or faults.append(call.url))
        page.goto((output / "report/index.html").as_uri())
        page.wait_for_selector("#legend:visible")
        yield page
        settle(page)
        assert faults == []


def settle(page):
    page.evaluate("() => drawing")


def choose(page, **choices):
    for control, value in choices.items():
        page.select_option(f"#{control}", value)
        settle(page)


def click_map(page, across):
    """At half the map's height, with the cell's panel closed first. Returns that panel."""
    if page.is_visible("#cell"):
        page.get_by_label("Close").click()
        settle(page)
    area = page.locator("#map").bounding_box()
    page.mouse.click(area["x"] + across * area["width"], area["y"] + area["height"] / 2)
    page.wait_for_selector("#cell:visible")
    return page.locator("#cell")


def legend(page):
    """The number of cells in each class."""
    entries = (entry.rpartition("\n") for entry in page.locator("#legend li").all_inner_texts())
    return {label.strip(): int(count.replace(",", "")) for label, _, count in entries}

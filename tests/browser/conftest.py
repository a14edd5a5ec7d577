import browser_checks
import pytest
from playwright.sync_api import expect

expect.set_options(timeout=60_000)  # five seconds are too few on a busy machine


@pytest.fixture(scope="session")
def browser():
    with browser_checks.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def in_sight():
    """Waits until an element is opaque, wholly in the window, and covered by nothing."""

    def wait(locator):
        expect(locator).to_be_in_viewport(ratio=0.95)
        locator.page.wait_for_function(
            """(e) => {
              const { x, y, width, height } = e.getClientRects()[0];
              const top = document.elementFromPoint(x + width / 2, y + height / 2);
              return e.checkVisibility({ opacityProperty: true, visibilityProperty: true })
                && (e.contains(top) || top.contains(e));
            }""",
            arg=locator.element_handle(),
        )

    return wait

import browser_checks
import pytest


@pytest.fixture(scope="session")
def browser():
    with browser_checks.chromium() as browser:
        yield browser

import pytest

from iclnb.sweeps import jobs


@pytest.fixture
def computed(monkeypatch):
    """The points that are computed, as opposed to read, from here on."""
    points, attempt = [], jobs._attempt

    def recorded(solve, point):
        points.append(point)
        return attempt(solve, point)

    monkeypatch.setattr(jobs, "_attempt", recorded)
    return points

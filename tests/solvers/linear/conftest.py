"""Fixtures for the tests of single routes."""

import pytest

from riskbound._runtime.threads import use_threads


@pytest.fixture(autouse=True)
def _one_thread():
    with use_threads(1):
        yield


@pytest.fixture
def spy(monkeypatch):
    """Wrap a function, and return the list to which each of its results is added."""

    def spy(owner, name):
        function, results = getattr(owner, name), []

        def recording(*arguments, **options):
            results.append(function(*arguments, **options))
            return results[-1]

        monkeypatch.setattr(owner, name, recording)
        return results

    return spy

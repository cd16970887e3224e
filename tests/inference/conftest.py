"""Fixtures for the tests of profiles."""

import pytest

from poisreg.inference.profile import Profile


@pytest.fixture
def refitted(monkeypatch):
    """The columns whose profiles took refits."""
    columns = []
    original = Profile.__init__

    def noting(self, model, column, dispersion):
        columns.append(column)
        original(self, model, column, dispersion)

    monkeypatch.setattr(Profile, "__init__", noting)
    return columns

import pytest

from tests.audit.logs import POLICIES


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """An empty working directory, but for `policies/`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/all.yaml").write_text(POLICIES)
    return tmp_path

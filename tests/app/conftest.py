import pytest


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test reads the developer's `antiphon.toml` or key, or writes to their store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTIPHON_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("ANTIPHON_API_KEY", raising=False)

import pytest

from tables import install_format


@pytest.fixture(autouse=True)
def table_format(tmp_path, monkeypatch):
    install_format(tmp_path / "plugins", monkeypatch)

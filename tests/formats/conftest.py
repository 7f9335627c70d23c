import pytest


@pytest.fixture
def save_file(tmp_path):
    """Write text to a file, without translating line endings."""

    def write_file(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write_file

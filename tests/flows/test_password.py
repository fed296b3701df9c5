"""The file that holds the password of `serve`'s server."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from gapwright.flows.password import password_file, read_or_create_password

from gapwright.errors import ResourceError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")


def test_it_is_made_once_and_is_private_under_any_umask(tmp_path):
    home, usual = tmp_path / "new" / "home", os.umask(0)
    try:
        with ThreadPoolExecutor(4) as pool:
            (password,) = set(pool.map(read_or_create_password, [home] * 4))
    finally:
        os.umask(usual)
    assert password_file(home).read_text() == f"{password}\n"
    assert [each.stat().st_mode & 0o777 for each in (home, password_file(home))] == [0o700, 0o600]
    assert read_or_create_password(tmp_path) != password


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [(b"a:b", 0o640, "Other accounts"), (b"\n", 0o600, "damaged"), (b"\0\xff", 0o600, "damaged")],
)
def test_one_that_is_exposed_or_damaged_is_refused(tmp_path, content, mode, cause):
    password_file(tmp_path).write_bytes(content)
    password_file(tmp_path).chmod(mode)
    with pytest.raises(ResourceError, match=f"{cause}.*Delete"):
        read_or_create_password(tmp_path)

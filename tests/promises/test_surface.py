"""A program written against any release keeps working. No line ever leaves surface.txt."""

from tests.promises.surface import pinned, surface


def test_every_released_name_argument_flag_setting_and_key_is_still_there(tmp_path):
    released = pinned()
    assert "json risk.certificate.high" in released
    assert sorted(released - surface(tmp_path)) == []

import os
import subprocess
import sys

import pytest

ESCAPED = r"\u2202L/\u2202é = \u2212\u03b4 · \u0394w² \u03a3\u03bf\u03c6\u03af\u03b1 \u4e2d"


@pytest.mark.parametrize(
    "encoding, expected",
    [
        ("utf-8", "∂L/∂é = −δ · Δw² Σοφία 中"),
        ("cp1252", ESCAPED),
        ("cp1252:surrogateescape", ESCAPED),  # as Windows has it
        ("cp1252:replace", "?L/?é = ?? · ?w² ????? ?"),  # a user's own choice stands
    ],
)
def test_print_escapes_only_what_would_have_raised(encoding, expected):
    code = f"import tinygrad_edu; print({'∂L/∂é = −δ · Δw² Σοφία 中'!a})"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONIOENCODING": encoding}
    )
    assert printed.decode(encoding.partition(":")[0]).strip() == expected

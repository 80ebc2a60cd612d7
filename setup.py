"""The dependencies that have wheels for some platforms only. The rest is in setup.cfg.

Where no wheel fits, pip would fail to compile it, so the package is left out. Without pygraphviz,
pictures use the system's Graphviz. Without llvmlite, `jit` says what is missing.
"""

from configparser import ConfigParser
from pathlib import Path

from packaging.tags import sys_tags
from setuptools import setup

# No marker tells musl from glibc, or a 32-bit Python from its 64-bit system. The tags do.
PLATFORMS = {tag.platform for tag in sys_tags()}
BOTH = {"win_amd64", "macosx_11_0_x86_64", "manylinux_2_28_aarch64", "manylinux_2_28_x86_64"}
# For a wheel of ours that is built on one machine and installed on another.
MARKER = """platform_python_implementation == "CPython" and (sys_platform == "darwin"
or sys_platform == "win32" and platform_machine == "AMD64"
or sys_platform == "linux" and (platform_machine == "x86_64" or platform_machine == "aarch64"))"""

requirements = ["numpy>=1.26", "graphviz>=0.20", "tqdm>=4.60"]
if PLATFORMS & {*BOTH, "macosx_11_0_arm64"}:
    requirements.append("pygraphviz>=2; " + MARKER.replace("\n", " "))

(config := ConfigParser()).read(Path(__file__).with_name("setup.cfg"), "utf-8")
has_llvm = bool(PLATFORMS & {*BOTH, "macosx_12_0_arm64", "win_arm64"})
extras = {
    name: [line for line in lines.strip().splitlines() if has_llvm or "llvmlite" not in line]
    for name, lines in config["options.extras_require"].items()
}
setup(install_requires=requirements, extras_require=extras)

"""Sets up .venv with pip and runs a task in it. It needs nothing but Python 3.11 or newer.

python scripts/dev.py demo [ARGS]   run ``crowdfit demo``
python scripts/dev.py test [ARGS]   run the tests; ARGS go to pytest
python scripts/dev.py lint          run ruff on all code and mypy on the source
python scripts/dev.py docs          build the manual into site/; any warning is an error
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

DEMO_PACKAGES = ["-e", ".[torch]"]
ALL_PACKAGES = ["-e", ".[torch,text,image,dask]", "-r", "requirements/dev.txt"]
TASKS = {
    "demo": (DEMO_PACKAGES, [["crowdfit", "demo"]]),
    "test": (ALL_PACKAGES, [["pytest", "-n", "auto", "--maxprocesses", "4"]]),
    "lint": (ALL_PACKAGES, [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]]),
    "docs": (ALL_PACKAGES, [["mkdocs", "build", "--strict"]]),
}


def run(*arguments):
    """Run a module in the environment, and stop if it fails."""
    # Packages are installed uncompiled, so without bytecode every process would compile them anew.
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    if status := subprocess.run([PYTHON, "-m", *arguments], cwd=ROOT, env=settings).returncode:
        sys.exit(status)


def install(packages):
    """Install the packages, unless that was done since the requirements last changed."""
    requirements = [ROOT / "pyproject.toml", *sorted((ROOT / "requirements").glob("*.txt"))]
    wanted = b"".join(path.read_bytes() for path in requirements) + repr(packages).encode()
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    # Byte-compiling every dependency up front takes longer than compiling those that are used.
    pip = ["pip", "install", "--quiet", "--no-compile", *packages]
    pinned = [PYTHON, "-m", *pip, "-r", "requirements/torch.txt"]
    if subprocess.run(pinned, cwd=ROOT).returncode:
        print("The pinned torch may have no wheel here. Trying any torch.", file=sys.stderr)
        run(*pip)
    stamp.touch()


def main(task=None, *arguments):
    if task not in TASKS:
        sys.exit(__doc__)
    packages, commands = TASKS[task]
    install(packages)
    for command in commands:
        run(*command, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])

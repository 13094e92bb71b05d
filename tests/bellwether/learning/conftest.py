import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def postgresql():
    """The URL of a new server that listens only on a socket in its own folder."""
    pytest.importorskip("psycopg")
    programs = [shutil.which("pg_ctl"), *Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")]
    if not any(programs):
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [next(filter(None, programs)), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, user=user, cwd=folder)

        control("init", "-o", "--username=tapelab --auth=trust --no-sync --encoding=UTF8")
        control("start", "-l", f"{folder}/log", "-o", f"-h '' -k {folder} -F")
        yield f"postgresql://tapelab@/postgres?host={folder}"
        control("stop", "-m", "immediate")

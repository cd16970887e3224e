"""Runs one of this folder's R scripts, with JSON in and out."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent


def for_r(frame):
    """A frame as `read_frame` in common.R takes it."""

    def column(values):
        if isinstance(values.dtype, pd.CategoricalDtype):
            levels = [str(level) for level in values.cat.categories]
            return {"values": (values.cat.codes + 1).tolist(), "levels": levels, "ordered": bool(values.cat.ordered)}
        return {"values": [float(value).hex() for value in values]}  # hexadecimal loses no bit

    return {"rows": [str(label) for label in frame.index], "columns": {name: column(frame[name]) for name in frame}}


def run(script, request):
    program = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not program:
        sys.exit("This needs R: put Rscript on PATH, or set RSCRIPT to its path.")
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "request.json"), Path(folder, "reply.json")
        asked.write_text(json.dumps(request), encoding="utf-8")
        subprocess.run([program, script, HERE, asked, answered], check=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
        return json.loads(answered.read_text(encoding="utf-8"))

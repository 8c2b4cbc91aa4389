"""The code of a commit that users have."""

import subprocess

from scenarios.harness import ROOT


def check_out(commit, folder):
    """A shallow clone lacks the commit."""
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder

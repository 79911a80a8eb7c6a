import os
import subprocess
import sys

from edge_vla_bringup.runner import resident_mb

HOG = "data = b'x' * 64 * 2**20; print(flush=True); input()"


def test_a_process_is_counted_with_its_children():
    alone = resident_mb(os.getpid())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-I", "-S", "-c", HOG], **pipes) as child:
        child.stdout.readline()
        sizes = {"test": resident_mb(os.getpid()), "child": resident_mb(child.pid)}
        child.communicate(b"\n")
    assert 64 < sizes["child"] < 100
    assert sizes["test"] > alone + 60
    assert resident_mb(child.pid) == 0

import os
import signal
import subprocess
import sys
import textwrap

import pytest

from auditor.guard import commands, landlock

START = """
import os, shutil, sys, glob, tempfile
from pathlib import Path
import auditor.guard
if sys.argv[2] == "overlay":
    auditor.guard.landlock.version = lambda: 0
guard = auditor.guard.install(Path(sys.argv[1]))
def raises(kind, call, *args):
    try:
        call(*args)
    except kind:
        return True
"""


def state(root):
    return {
        path: (path.is_file() and path.read_bytes(), path.lstat().st_mode, path.lstat().st_mtime_ns)
        for path in [root, *root.rglob("*")]
    }


@pytest.fixture
def run(tmp_path):
    """Runs guarded code in a project that lies beside the caches, and must stay as it was."""
    project = tmp_path / "home" / "project"
    (project / "runs" / "old").mkdir(parents=True)
    for name in ("best.pt", "log.txt", "runs/old/last.ckpt", "runs/notes"):
        (project / name).write_text("mine")
    (project / "local.py").write_text("")
    (project / "latest").symlink_to("runs/old")
    env = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "TRANSFORMERS_"))}
    env.update(HF_HOME=str(project.parent), TORCH_HOME=str(project.parent), OMP_NUM_THREADS="1")

    # Landlock is off by default here, so that it cannot hide a leak in the overlay.
    def run(code, backstop=False, status=0):
        before = state(project)
        arguments = [tmp_path / ("scratch" * 12), "landlock" if backstop else "overlay"]
        command = [sys.executable, "-c", START + textwrap.dedent(code), *arguments]
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        assert state(project) == before
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


both = pytest.mark.parametrize("backstop", [False, True])


@both
def test_open(run, backstop):
    run(
        """
        import local, logging
        with open("best.pt", "w") as file:
            file.write("junk")
        assert file.name == "best.pt" and Path("best.pt").read_text() == "junk"
        logging.FileHandler("log.txt").emit(logging.makeLogRecord({"msg": "+"}))
        assert open("log.txt").read() == "mine+\\n"
        with open("latest/last.ckpt", "r+") as file:
            file.write("w")
        assert open("runs/old/last.ckpt").read() == "wine"
        assert raises(FileExistsError, open, "runs/notes", "x")
        assert raises(FileNotFoundError, open, "nowhere/file", "w")
        open("new", "x").close()
        os.truncate("runs/notes", 2); os.chmod("runs/notes", 0o600); os.utime("runs/notes", (1, 1))
        assert os.stat("runs/notes")[6::2] == (2, 1)
        os.fchmod(os.open("local.py", os.O_RDONLY), 0o600)
        assert os.path.abspath("best.pt") in guard.redirected
        assert os.open in os.supports_dir_fd and shutil.rmtree.avoids_symlink_attacks
        """,
        backstop,
    )


@both
def test_trees(run, backstop):
    run(
        """
        os.rename("runs", "backup")
        assert not os.path.exists("runs") and not os.path.exists("latest")
        assert sorted(glob.glob("backup/*")) == ["backup/notes", "backup/old"]
        assert open("backup/old/last.ckpt").read() == "mine"
        os.makedirs("runs/new")
        assert os.listdir("runs") == ["new"]
        shutil.copytree("backup", "runs/copy", symlinks=True)
        assert raises(OSError, os.rmdir, "backup")
        shutil.rmtree("backup")
        shutil.move("best.pt", "runs/new")
        assert [f for _, _, fs in sorted(os.walk("runs")) for f in fs] == [
            "notes", "last.ckpt", "best.pt"]
        here = os.getcwd()
        os.chdir("runs/new")
        assert os.getcwd() == here + "/runs/new" and open("../../log.txt").read() == "mine"
        os.symlink("../../log.txt", "link"); os.link("best.pt", "hard")
        Path("link").write_text("through"); Path("hard").write_text("both")
        assert open("best.pt").read() == "both"
        os.chdir(here)
        assert open("log.txt").read() == "through"
        for folder in (".", None):
            with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
                file.write("atomic")
            os.replace(file.name, "local.py")
            assert open("local.py").read() == "atomic"
        with tempfile.TemporaryDirectory() as folder:
            shutil.move("runs", folder)
        os.unlink("log.txt", dir_fd=os.open(".", os.O_RDONLY))
        assert sorted(os.listdir()) == ["latest", "local.py"]
        """,
        backstop,
    )


@both
def test_libraries(run, backstop):
    run(
        """
        import sqlite3, cv2, fsspec, numpy as np, pandas as pd, torch
        from PIL import Image
        from safetensors.torch import load_file, save_file
        one = torch.ones(2)
        torch.save(one, "best.pt")
        assert torch.load("best.pt", mmap=True).equal(one)
        save_file({"w": one}, "runs/notes")
        assert load_file("runs/notes")["w"].equal(one)
        torch.jit.save(torch.jit.trace(torch.nn.ReLU(), one), "jit.pt")
        assert torch.jit.load("jit.pt")(one).equal(one)
        assert cv2.imwrite("a.png", np.zeros((2, 2), "uint8"))
        Image.open("a.png").save("b.png")
        assert cv2.imread("b.png").shape == (2, 2, 3) and cv2.imread("no/c.png") is None
        np.save("a.npy", [1]); assert np.load("a.npy", mmap_mode="r")[0] == 1
        pd.DataFrame({"a": [1]}).to_parquet("t.parquet"); assert len(pd.read_parquet("t.parquet"))
        sqlite3.connect("a.db").execute("create table t (a)")
        sqlite3.connect("file:a.db?mode=ro", uri=True).execute("select * from t")
        files = fsspec.filesystem("file")
        with files.transaction, files.open("latest/last.ckpt", "wb") as file:
            file.write(b"junk")
        assert open("latest/last.ckpt").read() == "junk"

        def collate(batch):
            with open("log.txt", "a") as file:
                file.write("+")
            return one
        assert len(list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=collate))) == 1
        assert open("log.txt").read() == "mine+" and os.path.abspath("log.txt") in guard.redirected
        """,
        backstop,
    )


def test_finally_and_atexit(run):
    code = """
        import atexit
        atexit.register(lambda: print(Path("log.txt").write_text("bye")))
        try:
            raise RuntimeError
        finally:
            Path("best.pt").write_text("junk")
        """
    assert run(code, status=1) == "3\n"


def test_killed_midway(run):
    code = """
        shutil.rmtree("runs")
        open("best.pt", "wb", buffering=0).write(b"half")
        os.kill(os.getpid(), 9)
        """
    run(code, status=-signal.SIGKILL)


@pytest.mark.skipif(landlock.version() < 2, reason="needs Landlock")
def test_kernel_refuses_other_writers(run):
    code = """
        import io
        assert guard.backstop
        assert os.system("rm -rf runs") and os.system("echo junk > best.pt")
        assert raises(PermissionError, io.FileIO, "best.pt", "w")
        assert os.system("echo fine > $TMPDIR/file") == 0
        """
    run(code, backstop=True)


def test_commands_are_refused_without_landlock(run):
    run("""
        import subprocess
        assert not guard.backstop
        assert raises(PermissionError, os.system, "echo junk > best.pt")
        assert raises(PermissionError, subprocess.run, ["rm", "-rf", "runs"])
        assert os.system("echo fine 2>&1 >/dev/null") == 0
        """)
    assert commands.destructive("/bin/sh -c cd runs && mv a b", shell=False)
    assert not commands.destructive("git rev-parse HEAD", shell=True)


@both
def test_caches_are_exempt(run, tmp_path, backstop):
    run('Path("../hub/weights").write_text("w"); Path("../other").write_text("o")', backstop)
    assert (tmp_path / "home/hub/weights").read_text() == "w"
    assert not (tmp_path / "home/other").exists()


def test_hard_coded_tracker_modes_are_overruled(run, tmp_path):
    (tmp_path / "wandb.py").write_text("def init(project=None, mode=None): return mode")
    (tmp_path / "huggingface_hub").mkdir()
    (tmp_path / "huggingface_hub/__init__.py").write_text("")
    (tmp_path / "huggingface_hub/hf_api.py").write_text("def create_repo(repo_id): 1 / 0")
    run(f"""
        sys.path.insert(0, {str(tmp_path)!r})
        import wandb
        from huggingface_hub.hf_api import create_repo
        assert wandb.init(mode="online") == wandb.init("p", "online") == "disabled"
        assert create_repo("me/model").repo_id == "me/model"
        """)

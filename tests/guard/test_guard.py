import os
import signal
from pathlib import Path

from fixtures.guarded import both, with_kernel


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
        import io
        io.FileIO("new", "w").write(b"raw")
        assert open("new").read() == "raw" and isinstance(open("new", "rb").raw, io.FileIO)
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
        if hasattr(torch.jit, "save"):  # Until torch 2.16.
            torch.jit.save(torch.jit.trace(torch.nn.ReLU(), one), "jit.pt")
            assert torch.jit.load("jit.pt")(one).equal(one)
        assert cv2.imwrite("a.png", np.zeros((2, 2), "uint8"))
        Image.open("a.png").save("b.png")
        assert cv2.imread("b.png").shape == (2, 2, 3) and cv2.imread("no/c.png") is None
        np.save("a.npy", [1]); assert np.load("a.npy", mmap_mode="r")[0] == 1
        pd.DataFrame({"a": [1]}).to_parquet("t.parquet"); assert len(pd.read_parquet("t.parquet"))
        import pyarrow as pa, pyarrow.feather, torchvision
        pd.DataFrame({"a": [1]}).to_feather("local.py")
        pa.feather.write_feather(pa.table({"a": [1, 2]}), "local.py")
        assert len(pa.ipc.open_file(pa.memory_map("local.py")).read_all()) == 2
        cv2.VideoWriter("a.avi", cv2.VideoWriter.fourcc(*"MJPG"), 1, (8, 8)).release()
        torchvision.io.write_file("raw", torch.ones(2, dtype=torch.uint8))
        assert os.path.getsize("a.avi") and os.path.getsize("raw") == 2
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
        workers = dict(num_workers=1, collate_fn=collate, multiprocessing_context="fork")
        assert len(list(torch.utils.data.DataLoader([0], **workers))) == 1
        assert open("log.txt").read() == "mine+" and os.path.abspath("log.txt") in guard.redirected
        assert not refused()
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
    run(code, status=128 + signal.SIGKILL)


@with_kernel
def test_the_kernel_refuses_other_writers_and_they_are_named(run):
    code = """
        import ctypes
        assert guard.backstop
        for line in ("rm -rf runs", "echo junk > best.pt", "chmod 600 log.txt", "touch local.py",
                     "truncate -s0 latest/last.ckpt", "mv best.pt $TMPDIR", "ln best.pt $TMPDIR/a"):
            assert os.system(line), line
        assert ctypes.CDLL(None).creat(b"features.h5", 0o644) == -1
        assert {"change best.pt through `mv`", "change log.txt through `chmod`",
                "change features.h5 through native code"} <= refused()
        before = refused()
        assert not os.system("mkdir -p runs && rm -f absent && cp -a runs $TMPDIR >/dev/stderr")
        assert refused() == before
        """
    run(code, backstop=True)


def test_without_the_kernel_only_what_reads_may_start(run):
    run("""
        import subprocess, ctypes.util, platform
        assert not guard.backstop
        assert ctypes.util.find_library("m") and platform.architecture()
        assert os.system("uname -a 2>&1 >/dev/null; ls runs | wc -l") == 0
        assert not refused()
        junk = "open('best.pt', 'w')"
        for line in ("echo junk > best.pt", "ls; rm -r runs", "echo $(rm best.pt)", "./upload.sh",
                     "git diff --output=best.pt", "perl -e 'unlink q(best.pt)'"):
            assert raises(PermissionError, os.system, line), line
        assert raises(PermissionError, subprocess.run, ["sort", "-o", "best.pt", "local.py"])
        assert raises(PermissionError, subprocess.run, [sys.executable, "-I", "-c", junk])
        assert raises(PermissionError, lambda: subprocess.run([sys.executable, "-c", junk], env={}))
        assert raises(ImportError, __import__, "hf_xet")  # Stands for h5py and its like.
        assert any("native library hf_xet" in act for act in refused())
        """)


WORKERS = """
import multiprocessing, subprocess, sys
from pathlib import Path

def work(method):
    Path("best.pt").write_text(Path("unpacked").read_text() + method)

if __name__ == "__main__":
    Path("unpacked").write_text("by ")
    for method in ("fork", "spawn", "forkserver"):
        worker = multiprocessing.get_context(method).Process(target=work, args=(method,))
        worker.start(), worker.join()
        assert Path("best.pt").read_text() == "by " + method
    subprocess.run([sys.executable, "-c", "import shutil; shutil.rmtree('runs')"], check=True)
    assert not Path("runs").exists()
"""


@both
def test_workers_and_other_pythons_share_the_guard(run, tmp_path, backstop):
    (tmp_path / "workers.py").write_text(WORKERS)
    code = f"import runpy; runpy.run_path({str(tmp_path / 'workers.py')!r}, run_name='__main__')"
    run(code + "; assert not refused()", backstop)


@both
def test_allowed_writes_really_happen(run, tmp_path, backstop):
    run(
        "assert not os.system('echo out > ../kept'); open('best.pt', 'w')", backstop, allow="writes"
    )
    assert (tmp_path / "home/kept").read_text() == "out\n"


@both
def test_a_cache_gets_new_downloads_and_keeps_all_else(run, tmp_path, backstop):
    hub = tmp_path / "hub"
    (hub / "models--old").mkdir(parents=True)
    mine = [hub / "best.pt", hub / "models--old/weights"]
    for path in mine:
        path.write_text("mine")
    code = """
        hub = Path(os.environ["HF_HUB_CACHE"])
        (hub / "models--new").mkdir()
        for name in ("models--new/weights", "best.pt", "last.pt", "models--old/weights"):
            (hub / name).write_text("new")
        assert not guard.backstop or os.system("rm -r $HF_HUB_CACHE/models--old")
        shutil.rmtree(hub)
        """
    run(code, backstop, HF_HUB_CACHE=hub)
    files = {path: path.read_text() for path in hub.rglob("*") if path.is_file()}
    assert files == {**dict.fromkeys(mine, "mine"), hub / "models--new/weights": "new"}


def test_a_cache_in_the_project_is_the_projects(run):
    names = ["TRANSFORMERS_CACHE", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_HOME", "TORCH_HOME"]
    run("open('runs/notes', 'w'); os.mkdir('runs/models--a')", **dict.fromkeys(names, "./runs"))


@with_kernel
def test_what_lies_in_shared_memory_is_kept(run):
    mine = Path(f"/dev/shm/audit-test-{os.getpid()}")
    mine.write_text("mine")
    try:
        run(f"open('{mine}', 'w'); assert os.system('rm {mine}')", backstop=True)
        assert mine.read_text() == "mine"
    finally:
        mine.unlink(missing_ok=True)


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

import json

from auditor.cli import main

SCRIPT = """
import pathlib, shutil, sys, torch
from torch import nn
shutil.rmtree("runs")
data = torch.utils.data.TensorDataset(torch.randn(64, 3, 16, 16), torch.arange(64) % 2)
model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 14 * 14, 2))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
try:
    for epoch in range(3):
        for images, labels in torch.utils.data.DataLoader(data, 8, shuffle=True):
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
        torch.save(model.state_dict(), "best.pt")
        raise ValueError(sys.argv[1:])
finally:
    torch.save(model.state_dict(), "last.ckpt")
"""


def test_a_crash_is_shown_beside_what_was_learned_and_nothing_is_lost(tmp_path, monkeypatch, capfd):
    project = tmp_path / "project"
    (project / "runs").mkdir(parents=True)
    files = {"train.py": SCRIPT, "best.pt": "precious", "runs/log.txt": "kept"}
    for name, text in files.items():
        (project / name).write_text(text)
    monkeypatch.chdir(project)
    assert main(["script", "--out", str(tmp_path / "out"), "-m", "train", "--out", "mine"]) == 1
    left = {p.relative_to(project).as_posix(): p.read_text() for p in project.rglob("*.*")}
    assert left == files
    assert "ValueError: ['--out', 'mine']" in capfd.readouterr().err
    checks = json.loads((tmp_path / "out/report.json").read_text())["checks"]
    failed = {check["id"]: check["findings"][0] for check in checks if check["status"] == "failed"}
    assert set(failed) == {"setup/runs-through", "setup/stale-gradients"}
    assert "train.py:11" in failed["setup/stale-gradients"]["message"]


def test_a_script_that_never_trains_is_unusable_input(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text("print('hello')")
    assert main(["script", "train.py"]) == 2
    assert "No model was trained" in capfd.readouterr().err
    assert main(["script", "absent.py"]) == 2

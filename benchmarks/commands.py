"""Every way into the product, timed in a project's order, on sets that no speed was tuned on."""

import json
import os
import shutil
from pathlib import Path

from benchmarks.common import parser, print_table
from benchmarks.timing import Run, by_stage, machine, python

SETS = {"small": ("trashnet",), "large": ("trashnet", "rsscn7", "neu-steel", "chars74k-hand")}
PLACES = ("data/val", "live", "data/val", *["data/train"] * 7)
MODEL = "data --checkpoint best.pt --backbone resnet18 --transform user_script:transform"
CALL = "import auditor; auditor.audit('data', out='python')"
STEPS = {  # The arguments of Python, and the folder of the report.
    "inspect": ("-m auditor inspect data", None),
    "audit, cold": ("-m auditor data --out data-report", "data-report"),
    "pytest, unchanged": ("-m pytest --audit data --audit-out pytest", None),
    "Python, unchanged": (("-c", CALL), None),
    "review, until it serves": ("-m auditor review data-report --no-browser", None),
    "fix": ("-m auditor fix data-report --resplit --out fixed", None),
    "plan, of one minute": ("-m auditor plan data --budget 1 --out plan", None),
    "(the training script alone)": ("user_script.py train", None),
    "watch": ("user_script.py watch", None),
    "script": ("-m auditor script --out script user_script.py train", None),
    "(the model's bare pass)": ("user_script.py predict", None),
    "checkpoint": (f"-m auditor {MODEL} --out model", "model"),
    "deploy": (f"-m auditor {MODEL} --deploy live --out deploy", "deploy"),
    "compare": ("-m auditor compare model deploy --out compare", None),
}


def lay_out(sources, project):
    files = [(one.name, file) for one in sources for file in sorted(one.glob("**/*/*.*"))]
    for number, (name, file) in enumerate(files):
        home = project / PLACES[number % len(PLACES)] / f"{name}-{file.parent.name}"
        home.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, home / f"{number}{file.suffix}")
    shutil.copy(Path(__file__).with_name("user_script.py"), project)


def timed(name, project):
    words, report = STEPS[name]
    until = "http://127.0.0.1" if name.startswith("review") else None
    arguments = words.split() if isinstance(words, str) else words
    seconds, gigabytes = python(*arguments, fine=(0, 1), cwd=project, until=until)
    stages = json.loads((project / report / "report.json").read_text())["timings"] if report else {}
    stages.pop("total", None)
    if "bare" in name:
        stages = json.loads((project / "bare.json").read_text())
    return Run(seconds, gigabytes, stages)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path, help="a new folder")
    arguments.add_argument("--sizes", nargs="+", choices=SETS, default=SETS)
    options = arguments.parse_args()
    print(machine())
    for size in options.sizes:
        (project := options.work.absolute() / size).mkdir(parents=True)
        os.environ["AUDITOR_CACHE_DIR"] = str(project / "cache")
        lay_out([options.data / name for name in SETS[size]], project)
        runs = []
        for name in STEPS:
            runs.append((name, timed(name, project)))
            print(f"{name}: {runs[-1][1].seconds:.1f} s", flush=True)
        rows = [[n, f"{r.seconds:.1f}", f"{r.gigabytes:.2f}", by_stage(r)] for n, r in runs]
        title = f"{len(list(project.glob('data/*/*/*'))):,} images"
        print_table([title, "Seconds", "Peak GB", "Seconds by stage"], rows)


if __name__ == "__main__":
    main()

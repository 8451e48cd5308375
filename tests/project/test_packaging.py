import ast
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from commands import Running
from packaging.requirements import Requirement
from tiny import HU, clip

ROOT = Path(__file__).parents[2]
LAYERS = [
    {"cli"},
    {"review"},
    {"flows", "report"},
    {"tasks"},
    {"store", "vision", "media", "scoring", "exports", "measures"},
    {"configs"},
]
PACKAGES = set().union(*LAYERS)


def shipped_files():
    files = [*ROOT.glob("*.py"), *(f for package in PACKAGES for f in (ROOT / package).rglob("*"))]
    return {f.relative_to(ROOT) for f in files if f.is_file() and "__pycache__" not in f.parts}


def imports(file):
    """The names imported, with motionmask's own as ".package"."""
    for node in ast.walk(ast.parse((ROOT / file).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (0, len(file.parts)):
            yield "." * bool(node.level) + (node.module or node.names[0].name).partition(".")[0]


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_imports_run_one_way(package):
    level = next(index for index, layer in enumerate(LAYERS) if package in layer)
    forbidden = {f".{above}" for layer in LAYERS[:level] for above in layer}
    forbidden.add("unittest")
    if package != "flows":
        forbidden.add("prefect")
    if package == "vision":
        forbidden |= {"zarr", "dask", "distributed", "pathlib", ".store", ".media", ".exports"}
    files = [file for file in shipped_files() if file.parts[0] == package and file.suffix == ".py"]

    assert [(file, name) for file in files for name in imports(file) if name in forbidden] == []


@pytest.mark.slow
def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(command, prefect_url, tmp_path):
    for file in [*shipped_files(), "pyproject.toml", "README.md"]:
        Path("any name", file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, Path("any name", file))
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        ".",
        "any name",
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        assert {f"motionmask/{file.as_posix()}" for file in shipped_files()} <= {*wheel.namelist()}
        wheel.extractall("site")

    program = "import motionmask.cli.app as app; print(app.__file__); app.main()"
    argv = [sys.executable, "-c", program, "segment", clip(length=3), "--workers", "1", *HU]
    environment = {"PYTHONPATH": str(tmp_path / "site"), "PREFECT_API_URL": prefect_url}
    with Running(argv, environment) as run:
        assert run.finish().out.startswith(str(tmp_path / "site"))
    assert len(list(Path("motionmask-out/masks/clip").iterdir())) == 3


def test_the_storage_library_cannot_be_one_that_deletes_the_wrong_objects():
    """obstore 0.9.0 does, under a prefix."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    [obstore] = [
        each for each in map(Requirement, project["dependencies"]) if each.name == "obstore"
    ]
    assert "0.9.0" not in obstore.specifier

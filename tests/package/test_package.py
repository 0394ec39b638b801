"""The package as a user installs it, and the examples as a user runs them."""

import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import exhaustive
import numpy as np
import pytest

import gpuprims as gp

ROOT = Path(__file__).parents[2]
WITHOUT_GPU_LIBRARIES = """
import sys
sys.modules.update(cupy=None, torch=None)
import gpuprims as gp
assert sys.argv[1] in gp.__file__
print(gp.cumsum([1, 2, 3]))
"""


def run(*arguments, **keywords):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, **keywords).stdout


def test_the_wheel_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "gpuprims", source / "gpuprims")
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "gpuprims" / "py.typed").exists()
    assert list(site.glob("*.dist-info/**/LICENSE"))
    environment = os.environ | {"PYTHONPATH": str(site), "CUDA_VISIBLE_DEVICES": ""}
    assert run("-c", WITHOUT_GPU_LIBRARIES, site, cwd=tmp_path, env=environment) == "[1 3 6]\n"


def test_the_report_names_cause_and_cure():
    report = run("-m", "gpuprims", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert gp.__version__ in report
    assert os.environ["GPUPRIMS_CACHE_DIR"] in report
    assert re.search(r"GPU +none: .*driver.*; (install|check)", report)


@pytest.mark.parametrize(
    ("text", "summary"), [(b"a b\n\n cd\r\ne", "4 lines, 5 non-blank"), (b"", "0 lines, 0 non-blank")]
)
def test_the_demo(tmp_path, text, summary):
    (tmp_path / "text").write_bytes(text)
    assert summary in run(ROOT / "examples" / "line_statistics.py", tmp_path / "text")


@pytest.mark.parametrize(
    "name",
    [
        "csr_matvec",
        "neighbour_softmax",
        "per_point_sums",
        "sampling",
        pytest.param("detections", marks=pytest.mark.gpu),
    ],
)
def test_examples(name):
    assert "agrees with NumPy" in run(ROOT / "examples" / f"{name}.py", env=os.environ | {"PYTHONPATH": str(ROOT)})


@pytest.mark.gpu
def test_building_blocks_survive_numbas_cache(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path)}
    for hits in (0, 1):
        assert f"agrees with NumPy; {hits} kernel" in run(ROOT / "examples" / "fused_softmax.py", env=environment)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_examples_and_links_in_the_docs(page):
    if page.stem == "jax":
        pytest.importorskip("jax")
    text = page.read_text()
    test = doctest.DocTestParser().get_doctest(text.replace("```", "\n"), {}, page.name, str(page), 0)
    assert not doctest.DocTestRunner().run(test).failed
    for link in re.findall(r"\]\((?!http)([^)#]+)", re.sub(r"```.*?```", "", text, flags=re.DOTALL)):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "gpuprims").glob("[a-z]*.py")))
def test_examples_in_docstrings(name):
    if name.startswith("torch"):
        pytest.importorskip("torch")
    if name == "jax":
        pytest.importorskip("jax")
    failed, attempted = doctest.testmod(importlib.import_module(f"gpuprims.{name}"), extraglobs={"np": np})
    assert attempted or name in ("atomic", "block", "thread", "warp")  # whose examples are whole kernels
    assert not failed


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in gp.__all__ if not re.search(rf"gp\.{name}\b", reference)] == []


def test_the_exhaustive_tests_exist():
    """One that is renamed would come back into `make test` unnoticed."""
    for path, tests in exhaustive.KEPT.items():
        source = (ROOT / "tests" / path).read_text()
        assert [name for name in tests if f"def {name}(" not in source] == [], path


def test_the_figures_in_the_docs_are_the_saved_ones(tmp_path):
    for folder in ("benchmarks", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "README.md", tmp_path)
    (tmp_path / "docs" / "measurements.md").unlink()
    run(tmp_path / "benchmarks" / "report.py")
    for page in ("README.md", "docs/performance.md", "docs/measurements.md", "docs/speed.svg"):
        assert (tmp_path / page).read_text() == (ROOT / page).read_text(), "run benchmarks/report.py"

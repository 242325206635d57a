"""The cache of compiled kernels never gives a wrong answer or an error."""

import ast
import gc
import subprocess
import sys
from pathlib import Path

import pytest

import sparseprior
from sparseprior.core.compiled import kernel

KERNELS = {"kernel", "allocating_kernel"}
SCRIPT = """
from sparseprior.core.compiled import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


def test_a_damaged_or_unwritable_cache_counts_as_empty(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (script := tmp_path / "script.py").write_text(SCRIPT)

    def run():
        return subprocess.check_output([sys.executable, script], text=True).split()

    assert run() == ["42", "0"]
    for ending in ("nbc", "nbi"):
        (cached,) = tmp_path.rglob(f"*.{ending}")
        cached.write_bytes(cached.read_bytes()[:40])
        assert run() == ["42", "0"]
    assert run() == ["42", "1"]
    cached.unlink()
    cached.mkdir()
    assert run() == ["42", "0"]


def test_a_kernel_is_plain_python_where_the_user_turns_numba_off(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)
    assert kernel(lambda words: words.pop("a"))({"a": 42}) == 42


@pytest.mark.parametrize("was_on", [False, True])
def test_compiling_leaves_the_collector_as_it_was_even_if_it_fails(was_on):
    (gc.enable if was_on else gc.disable)()
    try:
        with pytest.raises(Exception, match="nopython"):
            kernel(lambda x: x.missing)(1)
        assert gc.isenabled() == was_on
    finally:
        gc.enable()


def test_no_kernel_bakes_in_anything_from_another_file():
    def names(*nodes):
        return {one.id for node in nodes for one in ast.walk(node) if isinstance(one, ast.Name)}

    kernels = 0
    for path in Path(sparseprior.__file__).parent.rglob("*.py"):
        foreign = set()
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sparseprior"):
                foreign |= {alias.asname or alias.name for alias in node.names} - {"Array"}
            elif isinstance(node, ast.Assign) and names(node.value) & foreign:
                foreign |= names(*node.targets)
            elif isinstance(node, ast.FunctionDef) and KERNELS & names(*node.decorator_list):
                assert not names(*node.body) & foreign, (path.name, node.name)
                kernels += 1
    assert kernels > 20

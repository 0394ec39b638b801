"""JAX in processes of their own."""

import os
import subprocess
import sys
from pathlib import Path


def run(platform, *arguments, **environment):
    environment = os.environ | {"JAX_PLATFORMS": platform} | environment
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True, timeout=300)


def test_importing_gpuprims_does_not_import_jax(platform):
    assert run(platform, "-c", "import sys, gpuprims; print('jax' in sys.modules)") == "False\n"


SHARDED = """
import jax, jax.numpy as jnp, numpy as np, gpuprims as gp
count = len(jax.devices())
mesh = jax.make_mesh((count,), ("items",), axis_types=(jax.sharding.AxisType.Auto,))
ids, x = jnp.arange(8) % 3, jnp.arange(8.0)
print(jax.jit(lambda groups, x: groups.reduce(x))(gp.Groups(np.arange(8) % 3), x))

def own_share(ids, x, scale):
    return jax.lax.psum(gp.group_reduce(ids, x, num_groups=3, initial=0) * gp.sum(scale), "items")

def gathered(ids, table):
    return gp.Groups(ids, 3).gather(table)

total = jax.shard_map(own_share, mesh=mesh, in_specs=(jax.P("items"), jax.P("items"), jax.P()), out_specs=jax.P())
spread = jax.shard_map(gathered, mesh=mesh, in_specs=(jax.P("items"), jax.P()), out_specs=jax.P("items"))
print(total(ids, x, jnp.ones(2)), jax.jit(jax.grad(lambda scale: total(ids, x, scale).sum()))(jnp.ones(2)))
print(jax.jit(jax.grad(lambda table: spread(ids, table).sum()))(jnp.ones(3)))
print(jax.jit(gp.cumsum)(jax.device_put(x, jax.NamedSharding(mesh, jax.P("items"))))[-1])
"""


def test_shard_map_over_several_devices(platform):
    printed = run(platform, "-c", SHARDED, JAX_NUM_CPU_DEVICES="4")
    assert printed.splitlines() == ["[ 9. 12.  7.]", "[18. 24. 14.] [28. 28.]", "[3. 3. 2.]", "28.0"]


CACHED = """
import sys, jax, jax.numpy as jnp, gpuprims as gp
shift, hits = int(sys.argv[1]), []
x = jnp.ones(3).block_until_ready()
jax.monitoring.register_event_listener(lambda event, **_: event.endswith("cache_hits") and hits.append(event))
print(jax.jit(lambda x: gp.reduce(x, lambda a, b: a + b + shift))(x), len(hits))
"""


def test_the_persistent_cache_serves_a_new_process_and_is_never_stale(platform, tmp_path):
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    printed = [run(platform, "-c", CACHED, shift, **settings) for shift in "112"]
    assert printed == ["5.0 0\n", "5.0 1\n", "7.0 0\n"]


def test_training_repeats_in_separate_processes(platform):
    example = str(Path(__file__).parents[3] / "examples" / "jax_graph_network.py")
    first, second = (run(platform, example) for _ in range(2))
    assert first == second
    assert float(first.splitlines()[-1].split("accuracy ")[1].split(",")[0]) > 0.9

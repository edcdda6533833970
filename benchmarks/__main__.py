import argparse
import platform
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    best,
    boosting,
    commands,
    embeddings,
    fitting,
    labelling,
    members,
    million,
    one_way,
    peers,
    pipe,
    promises,
    records,
    scoring,
    sharing,
)
from kdeclf import KdeclfWarning
from kdeclf.numerics import compiled
from kdeclf.numerics.threads import usable_cores

BENCHMARKS = {
    "kernels": scoring.kernels,
    "skipping": scoring.skipping,
    "knn": scoring.knn,
    "flat": scoring.flat,
    "frames": scoring.frames,
    "awkward": scoring.awkward,
    "record": records.record,
    "boosting": boosting.boosting,
    "pipe": pipe.pipe,
    "many-files": pipe.many_files,
    "reading": commands.reading,
    "start": commands.start,
    "command": commands.command,
    "watching": commands.watching,
    "formats": commands.formats,
    "streaming": commands.streaming,
    "best": best.best,
    "fitting": fitting.fitting,
    "history": fitting.history,
    "members": members.members,
    "sharing": sharing.sharing,
    "shared-speed": sharing.shared_speed,
    "growing": sharing.growing,
    "labelling": labelling.labelling,
    "maps": peers.maps,
    "encoder": embeddings.encoder,
    "vectors": embeddings.vectors,
    "updating": promises.updating,
    "rare": promises.rare,
    "sets": promises.sets,
    "one-way": one_way.one_way,
    "doubts": peers.doubts,
    "limits": fitting.limits,
    "gaps": fitting.gaps,
    "million": million.million,
    "beyond": million.beyond,
    "condensing": million.condensing,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="All of them take about an hour.")
parser.add_argument("only", nargs="*", help=f"any of {', '.join(BENCHMARKS)}")
chosen = parser.parse_args().only or list(BENCHMARKS)
if unknown := set(chosen) - set(BENCHMARKS):
    parser.error(f"no benchmark is called {', '.join(unknown)}")
warnings.simplefilter("ignore", KdeclfWarning)
packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "scikit-learn"))
print(f"{usable_cores()} cores, Python {platform.python_version()}, {packages}, kernel: {compiled.description()}")
for name in chosen:
    print(f"\n## {name}: {BENCHMARKS[name].__doc__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[name](Path(folder))

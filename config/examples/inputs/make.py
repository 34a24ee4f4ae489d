"""Make the small synthetic inputs of the examples: `python config/examples/inputs/make.py`."""

from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import xarray as xr
from scipy.io import mmwrite
from scipy.sparse import coo_array

HERE = Path(__file__).parent
rng = np.random.default_rng(0)

# A ring of 24 × 4 cells.
radius, angle = np.meshgrid(np.linspace(0.4, 1, 5), np.arange(24) * np.pi / 12, indexing="ij")
points = np.column_stack([(radius * np.cos(angle)).ravel(), (radius * np.sin(angle)).ravel()])
node = np.arange(120).reshape(5, 24)
beside = np.roll(node, -1, axis=1)
quads = np.stack([node[:-1], node[1:], beside[1:], beside[:-1]], axis=-1).reshape(-1, 4)
triangles = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
mesh = meshio.Mesh(points, [("triangle", triangles)])
mesh.cell_data = {
    f"gmsh:{tag}": [np.ones(len(triangles), int)] for tag in ("physical", "geometrical")
}
meshio.write(HERE / "ring.msh", mesh, "gmsh22", binary=False, float_fmt=".6f")

# Sixty 4 × 4 upwind matrices, one under another.
stack = [
    np.diag(rng.uniform(2, 3, 4)) - np.diag(rng.uniform(0.5, 1, 3), -1) - 0.3 * np.eye(4, k=1)
    for _ in range(60)
]
mmwrite(HERE / "upwind.mtx", coo_array(np.concatenate(stack).round(3)))

# Three curves in the plane.
t = rng.uniform(0, 1, 120)
curves = {
    "arc": (2 * np.cos(np.pi * t), 2 * np.sin(np.pi * t)),
    "line": (4 * t - 2, 2 * t - 3),
    "wave": (4 * t + 2, np.sin(2 * np.pi * t)),
}
tables = [
    pd.DataFrame(
        {"x": x + rng.normal(0, 0.15, 120), "y": y + rng.normal(0, 0.15, 120), "shape": name}
    )
    for name, (x, y) in curves.items()
]
pd.concat(tables).round(3).to_csv(HERE / "curves.csv", index=False)

# 12 × 12 images of a horizontal or a vertical bar.
bars = 255 * np.exp(-((np.arange(12) - rng.uniform(2, 9, (120, 1))) ** 2) / 2)
images = np.repeat(bars[:, :, None], 12, axis=2).astype(np.uint8)
images[60:] = images[60:].transpose(0, 2, 1)
np.savez_compressed(HERE / "bars.npz", x=images, y=np.repeat(["horizontal", "vertical"], 60))

# Clouds of 48 points on tall and on flat ellipsoids.
spheres = rng.standard_normal((40, 48, 3))
spheres /= np.linalg.norm(spheres, axis=2, keepdims=True)
axes = np.repeat([[0.3, 0.3, 1], [1, 1, 0.2]], 20, axis=0) * rng.uniform(0.6, 1, (40, 3))
clouds = (spheres * axes[:, None]).astype(np.float16)
np.savez_compressed(HERE / "ellipsoids.npz", x=clouds, y=np.repeat(["tall", "flat"], 20))

# Six frames of two solitons of uₜ + 6 u uₓ + uₓₓₓ = 0, before they collide.
x, times = np.linspace(-20, 20, 256, endpoint=False), 0.05 * np.arange(6)
t = times[:, None] - 0.6
u = 12 * (3 + 4 * np.cosh(2 * x - 8 * t) + np.cosh(4 * x - 64 * t))
u /= (3 * np.cosh(x - 28 * t) + np.cosh(3 * x - 36 * t)) ** 2
solitons = xr.Dataset({"u": (("t", "x"), u.astype(np.float32))}, {"t": times, "x": x})
solitons.to_netcdf(HERE / "solitons.nc", engine="scipy")

# Cells of four types from two laboratories. The second has other shares, and alone has monocytes.
rng = np.random.default_rng(1)
types = {"T": [4, 1, 1, 1], "B": [1, 4, 1, 2], "NK": [1.5, 1, 4, 1], "monocyte": [1, 1.5, 1.5, 5]}
labs = []
for lab, shares, gain, shift in (
    ("north", [0.55, 0.15, 0.3, 0], 1.0, [0, 0, 0, 0]),
    ("south", [0.15, 0.5, 0.15, 0.2], 1.1, [0.9, 0.7, -0.3, 0.4]),
):
    kinds = rng.choice(list(types), 400 if lab == "north" else 300, p=shares)
    clean = np.array([types[kind] for kind in kinds]) + 0.28 * rng.standard_normal((len(kinds), 4))
    cells = pd.DataFrame((gain * clean + shift).round(2), columns=["CD3", "CD19", "CD56", "CD14"])
    labs.append(cells.assign(lab=lab, type=kinds))
pd.concat(labs).to_csv(HERE / "cells.csv", index=False)

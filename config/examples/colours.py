"""Give one picture the colours of another, and draw the three side by side.

    python config/examples/colours.py a.png b.png

A model's folder may come before the pictures. This writes recoloured.png, and the figure
colours.png.
"""

import subprocess
import sys

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

*model, source, target = sys.argv[1:]
files = {"Source": source, "Target": target, "Source in the target's colours": "recoloured.png"}
options = ["--source", source, "--target", target, "--out", "recoloured.png"]
subprocess.run([sys.executable, "-m", "iclops", "transport", *model, *options], check=True)

figure = Figure((8, 3.4), layout="constrained")
axes = figure.subplots(2, 3, height_ratios=[3, 1])
for (above, below), (title, file) in zip(axes.T, files.items(), strict=True):
    pixels = np.asarray(Image.open(file).convert("RGB"))
    above.imshow(pixels)
    above.set_title(title, fontsize=9)
    above.set_axis_off()
    for channel, colour in enumerate(["tab:red", "tab:green", "tab:blue"]):
        below.hist(pixels[..., channel].ravel(), 32, range=(0, 256), histtype="step", color=colour)
    below.set(xlabel="Level of red, green and blue", yticks=[])
figure.savefig("colours.png", dpi=110)

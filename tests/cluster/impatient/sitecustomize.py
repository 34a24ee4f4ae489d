"""Make Snakemake poll Slurm twice a second.

Its plugin waits 10 s longer after each poll that finds nothing new, and has no option against it.
"""

import sys

if "--profile" in sys.orig_argv:
    import asyncio

    _sleep = asyncio.sleep
    asyncio.sleep = lambda delay, result=None: _sleep(min(delay, 0.5), result)

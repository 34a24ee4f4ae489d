# Snakemake reads this on every run, local or not.

# A step's hash is in its path, so Snakemake's own records of code and inputs are not needed.
rerun-triggers: [mtime, params]
# iclops holds a lock of its own, which a killed run cannot leave behind.
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
# The GPU jobs that run at once on one machine. `iclops run` raises it to the number of cards.
resources: {gpu: 1}

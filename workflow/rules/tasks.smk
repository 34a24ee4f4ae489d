# The tasks that models train and are tested on. Those that are as quick to draw as to read have no
# job here: the job that needs them draws them.


rule generate:
    """Draw one seed's tasks: matrices, pools of target samples, or pairs of functions."""
    output:
        manifest="results/store/generate/{job}/manifest.json",
    log:
        "results/store/logs/generate/{job}.log",
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} generate/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule reduce:
    """Find a mesh's first eigenfunctions, which are the basis of a large PDE."""
    output:
        modes="results/store/reduce/{job}/modes.parquet",
        manifest="results/store/reduce/{job}/manifest.json",
    log:
        "results/store/logs/reduce/{job}.log",
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} reduce/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule discretise:
    """Draw one seed's PDEs, and assemble and invert them."""
    input:
        basis=RUN.needed("basis"),
    output:
        operators="results/store/discretise/{job}/operators.0.parquet",
        manifest="results/store/discretise/{job}/manifest.json",
    log:
        "results/store/logs/discretise/{job}.log",
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} discretise/{wildcards.job:q} $PPID > {log:q} 2>&1"

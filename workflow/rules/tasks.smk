# The tasks that models train and are tested on. Those that are as quick to draw as to read have no
# job here: the job that needs them draws them.


rule generate:
    """Draw one seed's tasks: matrices, pools of target samples, or pairs of functions."""
    input:
        RUN.inputs,
    output:
        manifest="results/store/generate/{job}/manifest.json",
    log:
        "results/store/logs/generate/{job}.log",
    priority: RUN.priority(2)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=60),
    params:
        python=RUN.python,
        kind=RUN.kind,
    shell:
        "exec {params.python:q} iclops.{params.kind}.steps.generate"
        " generate/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule reduce:
    """Find a mesh's first eigenfunctions, which are the basis of a large PDE."""
    input:
        RUN.inputs,
    output:
        manifest="results/store/reduce/{job}/manifest.json",
    log:
        "results/store/logs/reduce/{job}.log",
    priority: RUN.priority(2)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=60),
    params:
        python=RUN.python,
    shell:
        "exec {params.python:q} iclops.systems.steps.reduce"
        " reduce/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule discretise:
    """Draw one seed's PDEs, and assemble and invert them."""
    input:
        RUN.inputs,
    output:
        manifest="results/store/discretise/{job}/manifest.json",
    log:
        "results/store/logs/discretise/{job}.log",
    priority: RUN.priority(2)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=60),
    params:
        python=RUN.python,
    shell:
        "exec {params.python:q} iclops.systems.steps.discretise"
        " discretise/{wildcards.job:q} $PPID > {log:q} 2>&1"

# The tables and figures.


rule summarise:
    """Gather the scores of all seeds into the metrics, and judge the claims. It takes a second."""
    input:
        RUN.inputs,
    output:
        metrics="results/store/summarise/{job}/metrics.parquet",
        manifest="results/store/summarise/{job}/manifest.json",
    log:
        "results/store/logs/summarise/{job}.log",
    priority: RUN.priority(0)
    localrule: True
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=10),
    params:
        python=RUN.python,
    shell:
        "exec {params.python:q} iclops.report.steps.summarise"
        " summarise/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule draw:
    """Draw an experiment's figures."""
    input:
        RUN.inputs,
    output:
        manifest="results/store/draw/{job}/manifest.json",
    log:
        "results/store/logs/draw/{job}.log",
    priority: RUN.priority(0)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=10),
    params:
        python=RUN.python,
    shell:
        "exec {params.python:q} iclops.report.steps.draw"
        " draw/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule overlay:
    """Compare several experiments in a figure, in tables and by claims."""
    input:
        RUN.inputs,
    output:
        manifest="results/store/overlay/{job}/manifest.json",
    log:
        "results/store/logs/overlay/{job}.log",
    priority: RUN.priority(0)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=10),
    params:
        python=RUN.python,
    shell:
        "exec {params.python:q} iclops.report.steps.overlay"
        " overlay/{wildcards.job:q} $PPID > {log:q} 2>&1"

# An experiment's tables and figures.


rule summarise:
    """Gather the scores of all seeds into the metrics, and judge the claims."""
    input:
        scores=RUN.needed("scores"),
        models=RUN.needed("model"),
    output:
        metrics="results/store/summarise/{job}/metrics.parquet",
        summary="results/store/summarise/{job}/summary.csv",
        findings="results/store/summarise/{job}/findings.json",
        manifest="results/store/summarise/{job}/manifest.json",
    log:
        "results/store/logs/summarise/{job}.log",
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} summarise/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule draw:
    """Draw an experiment's figures, or an overlay of several experiments."""
    input:
        summaries=RUN.needed("summary"),
        example=RUN.needed("example"),
        models=RUN.needed("model"),
    output:
        captions="results/store/draw/{job}/captions.json",
        manifest="results/store/draw/{job}/manifest.json",
    log:
        "results/store/logs/draw/{job}.log",
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} draw/{wildcards.job:q} $PPID > {log:q} 2>&1"

# The models, and their scores.


rule train:
    """Train one model: one seed at one point of the sweep."""
    input:
        tasks=RUN.needed("tasks"),
        basis=RUN.needed("basis"),
        source=RUN.needed("source"),
        autoencoder=RUN.needed("autoencoder"),
    output:
        model="results/store/train/{job}/model.safetensors",
        manifest="results/store/train/{job}/manifest.json",
    log:
        "results/store/logs/train/{job}.log",
    wildcard_constraints:
        job=RUN.job_pattern(on_gpu=False),
    priority: 1
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} train/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule train_gpu:
    """The same on a GPU. It is a rule of its own, so that a profile can address it alone."""
    input:
        tasks=RUN.needed("tasks"),
        basis=RUN.needed("basis"),
        source=RUN.needed("source"),
        autoencoder=RUN.needed("autoencoder"),
    output:
        model="results/store/train/{job}/model.safetensors",
        manifest="results/store/train/{job}/manifest.json",
    log:
        "results/store/logs/train/{job}.log",
    wildcard_constraints:
        job=RUN.job_pattern(on_gpu=True),
    priority: 3
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.gpu_resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} train/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule evaluate:
    """Score one seed's models, their untrained selves and the baselines on the same prompts."""
    input:
        models=RUN.needed("model"),
        tasks=RUN.needed("tasks"),
        basis=RUN.needed("basis"),
        source=RUN.needed("source"),
        no_prompt=RUN.needed("no_prompt"),
    output:
        scores="results/store/evaluate/{job}/scores.parquet",
        manifest="results/store/evaluate/{job}/manifest.json",
    log:
        "results/store/logs/evaluate/{job}.log",
    priority: 2
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} evaluate/{wildcards.job:q} $PPID > {log:q} 2>&1"

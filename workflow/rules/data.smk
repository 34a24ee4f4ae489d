# Real data, from files to latent codes. Trainings wait for these, so they go first.


rule download:
    """Fetch a named data set and check it. This is local, since compute nodes often have no network."""
    output:
        manifest="results/store/download/{job}/manifest.json",
    log:
        "results/store/logs/download/{job}.log",
    priority: 3
    localrule: True
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} download/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule load:
    """Read a data set into its two splits, or read a table of source samples."""
    input:
        download=RUN.needed("download"),
        data=RUN.needed("data"),
    output:
        manifest="results/store/load/{job}/manifest.json",
    log:
        "results/store/logs/load/{job}.log",
    priority: 3
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} load/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule pretrain:
    """Train an autoencoder on the training split, without the held-out classes."""
    input:
        data=RUN.needed("data"),
    output:
        autoencoder="results/store/pretrain/{job}/model.safetensors",
        manifest="results/store/pretrain/{job}/manifest.json",
    log:
        "results/store/logs/pretrain/{job}.log",
    wildcard_constraints:
        job=RUN.job_pattern(on_gpu=False),
    priority: 3
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} pretrain/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule pretrain_gpu:
    """The same on a GPU. It is a rule of its own, so that a profile can address it alone."""
    input:
        data=RUN.needed("data"),
    output:
        autoencoder="results/store/pretrain/{job}/model.safetensors",
        manifest="results/store/pretrain/{job}/manifest.json",
    log:
        "results/store/logs/pretrain/{job}.log",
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
        "exec {params.launcher:q} pretrain/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule encode:
    """Turn both splits into the autoencoder's latent codes."""
    input:
        data=RUN.needed("data"),
        autoencoder=RUN.needed("autoencoder"),
    output:
        train="results/store/encode/{job}/x_train.parquet",
        test="results/store/encode/{job}/x_test.parquet",
        manifest="results/store/encode/{job}/manifest.json",
    log:
        "results/store/logs/encode/{job}.log",
    priority: 3
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources,
    params:
        launcher=RUN.launcher,
        key=RUN.key,
    shell:
        "exec {params.launcher:q} encode/{wildcards.job:q} $PPID > {log:q} 2>&1"

# Real data, from files to latent codes. Trainings wait for these, so they go first.


rule download:
    """Fetch a named data set and check it. This is local, since compute nodes often have no network."""
    output:
        manifest="results/store/download/{job}/manifest.json",
    log:
        "results/store/logs/download/{job}.log",
    priority: RUN.priority(3)
    localrule: True
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=30),
    params:
        python=RUN.python,
    shell:
        "exec {params.python:q} iclops.io.steps.download"
        " download/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule load:
    """Read a data set, a recording or a table of source samples."""
    input:
        RUN.inputs,
    output:
        manifest="results/store/load/{job}/manifest.json",
    log:
        "results/store/logs/load/{job}.log",
    priority: RUN.priority(3)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=60),
    params:
        python=RUN.python,
        kind=RUN.kind,
    shell:
        "exec {params.python:q} iclops.{params.kind}.steps.load"
        " load/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule pretrain:
    """Train an autoencoder on the training split, without the held-out classes."""
    input:
        RUN.inputs,
    output:
        model="results/store/pretrain/{job}/model.safetensors",
        manifest="results/store/pretrain/{job}/manifest.json",
    log:
        "results/store/logs/pretrain/{job}.log",
    wildcard_constraints:
        job=RUN.jobs(on_gpu=False),
    priority: RUN.priority(3)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=60),
    params:
        python=RUN.python,
        key=RUN.key,
    shell:
        "exec {params.python:q} iclops.transport.steps.pretrain"
        " pretrain/{wildcards.job:q} $PPID > {log:q} 2>&1"


# It is written out, since `use rule` would fail in a module that leaves out `pretrain`.
rule pretrain_gpu:
    """The same on a GPU. It is a rule of its own, so that a profile can address it alone."""
    input:
        RUN.inputs,
    output:
        model="results/store/pretrain/{job}/model.safetensors",
        manifest="results/store/pretrain/{job}/manifest.json",
    log:
        "results/store/logs/pretrain/{job}.log",
    wildcard_constraints:
        job=RUN.jobs(on_gpu=True),
    priority: RUN.priority(3)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.gpu_resources(minutes=240),
    params:
        python=RUN.python,
        key=RUN.key,
    shell:
        "exec {params.python:q} iclops.transport.steps.pretrain"
        " pretrain/{wildcards.job:q} $PPID > {log:q} 2>&1"


rule encode:
    """Turn both splits into the autoencoder's latent codes."""
    input:
        RUN.inputs,
    output:
        manifest="results/store/encode/{job}/manifest.json",
    log:
        "results/store/logs/encode/{job}.log",
    priority: RUN.priority(3)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=30),
    params:
        python=RUN.python,
    shell:
        "exec {params.python:q} iclops.transport.steps.encode"
        " encode/{wildcards.job:q} $PPID > {log:q} 2>&1"

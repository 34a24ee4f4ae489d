# The models, and their scores. A job that needs a GPU or several processes has a twin of its rule,
# so that a profile can address it alone.


rule train:
    """Train one model: one seed at one point of the sweep."""
    input:
        RUN.inputs,
    output:
        model="results/store/train/{job}/model.safetensors",
        manifest="results/store/train/{job}/manifest.json",
    log:
        "results/store/logs/train/{job}.log",
    wildcard_constraints:
        job=RUN.jobs(on_gpu=False),
    priority: RUN.priority(1)
    conda:
        "../../envs/conda.yaml"
    threads: RUN.threads
    resources:
        **RUN.resources(minutes=60),
    params:
        python=RUN.python,
        kind=RUN.kind,
        key=RUN.key,
    shell:
        "exec {params.python:q} iclops.{params.kind}.steps.train"
        " train/{wildcards.job:q} $PPID > {log:q} 2>&1"


use rule train as train_gpu with:
    wildcard_constraints:
        job=RUN.jobs(on_gpu=True),
    priority: RUN.priority(3)
    resources:
        **RUN.gpu_resources(minutes=240),


# With `train.processes`. Under `mpi`, Slurm's plugin leaves it to the job to start its tasks.
use rule train as train_parallel with:
    wildcard_constraints:
        job=RUN.jobs(on_gpu=False, shared=True),
    resources:
        **RUN.resources(minutes=60, tasks=RUN.processes),
        mpi="srun",


use rule train as train_parallel_gpu with:
    wildcard_constraints:
        job=RUN.jobs(on_gpu=True, shared=True),
    priority: RUN.priority(3)
    resources:
        **RUN.gpu_resources(minutes=240, tasks=RUN.processes),
        mpi="srun",


rule evaluate:
    """Score one seed's models and the baselines on the same prompts, unless their scores are stored."""
    input:
        RUN.inputs,
    output:
        scores="results/store/evaluate/{job}/scores.parquet",
        manifest="results/store/evaluate/{job}/manifest.json",
    log:
        "results/store/logs/evaluate/{job}.log",
    wildcard_constraints:
        job=RUN.jobs(on_gpu=False),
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
        "exec {params.python:q} iclops.{params.kind}.steps.evaluate"
        " evaluate/{wildcards.job:q} $PPID > {log:q} 2>&1"


use rule evaluate as evaluate_gpu with:
    wildcard_constraints:
        job=RUN.jobs(on_gpu=True),
    resources:
        **RUN.gpu_resources(minutes=60),

# The readable files under results/<study>/. Each experiment has a rule of its own, because its
# models and figures are its own. A rule's spec is among its inputs, and is new if its files are stale.

for experiment, job in RUN.experiments.items():

    rule:
        """Check an experiment's stored results, and copy them to their readable names."""
        name:
            f"publish_{experiment}"
        input:
            job.inputs,
        output:
            job.files,
            figures=[report(png, category=experiment) for png in job.figures],
        log:
            f"results/store/logs/{job.address}.log",
        priority: 20
        localrule: True
        conda:
            "../../envs/conda.yaml"
        threads: 1
        resources:
            mem_mb=1000,
            runtime=5,
        params:
            python=RUN.python,
            address=job.address,
            version=job.version,
        shell:
            "exec {params.python:q} iclops.pipeline.publish.experiment"
            " {params.address:q} $PPID > {log:q} 2>&1"


rule publish:
    """Write the study's report, its table of claims and its overlays."""
    input:
        RUN.study.inputs,
    output:
        RUN.study.files,
        figures=[report(png, category="Overlays") for png in RUN.study.figures],
    log:
        f"results/store/logs/{RUN.study.address}.log",
    priority: 20
    localrule: True
    conda:
        "../../envs/conda.yaml"
    threads: 1
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        python=RUN.python,
        address=RUN.study.address,
        version=RUN.study.version,
    shell:
        "exec {params.python:q} iclops.pipeline.publish.study"
        " {params.address:q} $PPID > {log:q} 2>&1"

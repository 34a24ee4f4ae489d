rule generate:
    """Draw tasks. Every other step is this rule with another output."""
    input:
        sources,
    output:
        manifest("generate"),
    log:
        log_of("generate"),
    conda:
        "../../envs/conda.yaml"
    threads: asks("threads")
    resources:
        **RUN.placement,
        mem_mb=asks("mem_mb"),
        runtime=asks("runtime"),
        gpu=asks("gpu"),
        tasks=1,
    params:
        launcher=RUN.launcher,
        address=address_of,
    shell:
        "{params.launcher:q} {params.address} > {log:q} 2>&1"


use rule generate as discretise with:
    output:
        manifest("discretise"),
    log:
        log_of("discretise"),

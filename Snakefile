# iclops: in-context operator learning.
#
#   generate ─► discretise ───────────────┐
#                                         ├─► train ─► evaluate ─► summarise ─► draw ─► publish
#   download ─► load ─► pretrain ─► encode┘
#
# Planning turns the config into steps, each addressed by a hash of its settings, inputs and code.
# The rules only run them: see docs/pipeline.md.

import sys

sys.path.insert(0, f"{workflow.basedir}/workflow")

from iclops.pipeline.wiring import Run, address_of, asks, log_of, manifest, sources

RUN = Run(workflow)


wildcard_constraints:
    key="[0-9a-f]+",


# A limit on GPUs applies to one machine, never to a whole cluster.
resource_scopes:
    gpu="local",


include: "workflow/rules/tasks.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/report.smk"


# Gives the results their readable names. With no output, this always runs.
rule publish:
    default_target: True
    input:
        RUN.targets,
    log:
        RUN.log,
    localrule: True
    conda:
        "envs/conda.yaml"
    threads: 1
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        launcher=RUN.launcher,
        address=RUN.address,
    shell:
        "{params.launcher:q} {params.address} > {log:q} 2>&1"


onstart:
    RUN.start()


onsuccess:
    RUN.succeeded()


onerror:
    RUN.failed()

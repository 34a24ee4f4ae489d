# iclops: in-context operator learning.
#
#   generate, or reduce ─► discretise ────┐
#                                         ├─► train ─► evaluate ─► summarise ─► draw ─► publish
#   download ─► load ─► pretrain ─► encode┘
#
# Planning turns the config into steps. A step's wildcard `job` names its experiment and seed, and
# ends in a hash of its settings, inputs and code. Its manifest is written last and lists its files,
# so that is the input of the steps that follow. Each rule names the module whose `run` does its work.
# A short step's job may first compute others of its rule, which then have no job of their own.
# See docs/pipeline.md.

import sys

from snakemake.utils import min_version

min_version("9.27")

sys.path.insert(0, f"{workflow.current_basedir}/workflow")

from iclops.pipeline.run.wiring import run_of

RUN = run_of(workflow, config)


wildcard_constraints:
    job="[^/]+-[0-9a-f]{20}",


# A limit on GPUs applies to one machine, never to a whole cluster.
resource_scopes:
    gpu="local",


rule all:
    """The whole study: each results/<study>/<experiment>/metrics.parquet, and report.html."""
    input:
        RUN.targets,


include: "workflow/rules/tasks.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/publish.smk"

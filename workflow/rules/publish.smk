# The readable files under results/<study>/. Each experiment has a rule of its own, because its
# models and figures are its own. A stamp is newer than a rule's outputs exactly when they are stale.

for experiment, files in RUN.experiments.items():

    rule:
        """Check an experiment's stored results, and copy them to their readable names."""
        name:
            f"publish_{experiment}"
        input:
            steps=files.manifests(),
            stamp=files.stamp,
        output:
            metrics=f"{files.folder}/metrics.parquet",
            summary=f"{files.folder}/summary.csv",
            tables=f"{files.folder}/tables.tex",
            settings=f"{files.folder}/experiment.json",
            models=files.models(),
            figures=[report(png, category=experiment) for png in files.figures("png")],
            pdfs=files.figures("pdf"),
            others=files.others(),
        log:
            files.log,
        priority: 4
        localrule: True
        conda:
            "../../envs/conda.yaml"
        threads: 1
        resources:
            mem_mb=1000,
            runtime=5,
        params:
            launcher=RUN.launcher,
            address=files.address,
        shell:
            "exec {params.launcher:q} {params.address:q} $PPID > {log:q} 2>&1"


if RUN.study:

    rule publish:
        """Write the study's report, its table of claims and its overlays."""
        input:
            metrics=[f"{each.folder}/metrics.parquet" for each in RUN.experiments.values()],
            overlays=RUN.study.manifests(),
            stamp=RUN.study.stamp,
        output:
            page=f"{RUN.study.folder}/report.html",
            claims=f"{RUN.study.folder}/claims.parquet",
            claims_csv=f"{RUN.study.folder}/claims.csv",
            claims_tex=f"{RUN.study.folder}/claims.tex",
            overlays=[report(png, category="Overlays") for png in RUN.study.figures("png")],
            pdfs=RUN.study.figures("pdf"),
            tables=RUN.study.others(),
        log:
            RUN.study.log,
        priority: 4
        localrule: True
        conda:
            "../../envs/conda.yaml"
        threads: 1
        resources:
            mem_mb=1000,
            runtime=5,
        params:
            launcher=RUN.launcher,
            address=RUN.study.address,
        shell:
            "exec {params.launcher:q} {params.address:q} $PPID > {log:q} 2>&1"

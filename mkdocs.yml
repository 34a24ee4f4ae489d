site_name: iclops
site_description: In-context operator learning
use_directory_urls: false
exclude_docs: "*.py*"
hooks: [docs/root_pages.py]

theme: {name: readthedocs, highlightjs: false}  # so that nothing is fetched from elsewhere
extra_css: [site.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [workflow]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_toc_entry: false
            show_source: false
            show_bases: false
            show_labels: false
            show_attribute_values: false
            separate_signature: true

validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

nav:
  - Home: index.md
  - terms.md
  - install.md
  - Use a model: [forecasting.md, align.md, two-sided.md, pdes.md, linear-systems.md, files.md]
  - Do research: [studies.md, results.md, operators.md, transport.md, conjectures.md, own-code.md]
  - Scale up: [training.md, pipeline.md, cluster.md]
  - Evidence: [papers.md, operator-studies.md, problems.md, benchmarks.md]
  - Reference: [config.md, commands.md, metrics.md, api.md, verdicts.md]
  - Project: [CHANGELOG.md, CONTRIBUTING.md, extending.md]

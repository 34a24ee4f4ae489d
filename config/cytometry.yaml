# Batch correction: one donor's blood, as five laboratories measured it.
# docs/two-sided.md says how to get the data. The models are those of two-sided.yaml, so after that
# study nothing is trained again.
seeds: [0, 1]

experiments:
  - name: laboratories
    kind: transport
    item: Beyond, batch correction
    note: >-
      The data are the HIPC T-cell panel of Finak et al. Each laboratory labelled its own cells, and
      the labels serve for the score alone.
    tasks: {family: mixtures}
    model: {architecture: two_sided}
    test:
      prompt_length: [64, 1024]
      without: [resample, floor]
      shifts:
        cytometry:
          tasks:
            family: groups
            path: data/cytometry/hipc_tcell_8000.npz
            sources: &one-donor [yale_1A, stanford_1A, nhlbi_1A, ucla_1A, miami_1A]
            targets: *one-donor
            scale_columns: false  # the markers share their scale
    figures:
      labels: {no_prompt: No correction}
    claims:
      - claim: After the map, more cells get their own label in another laboratory than before it
        metric: label_accuracy
        where: &cells {shift: cytometry, test_prompt_length: 1024}
        over: {method: no_prompt}
        at_least: 1
      - claim: More cells get their own label than after any of the classical maps
        metric: label_accuracy
        where: *cells
        over: {method: gaussian_plugin}
        at_least: 1
        also:
          - {metric: label_accuracy, where: *cells, over: {method: entropic}, at_least: 1}
          - {metric: label_accuracy, where: *cells, over: {method: nearest_neighbour}, at_least: 1}

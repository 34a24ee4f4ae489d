# Batch correction: one donor's blood, as five laboratories measured it.
# The data are the HIPC T-cell panel (Finak et al.), as CytOpt distributes it. Save 8,000 cells of
# each sample at the `path` below: for yale_1A, the seven markers as the array yale_1A_x and the
# laboratory's labels as yale_1A_y, and so for the others.
# The models are those of two-sided.yaml, so after that study nothing is trained again.
seeds: [0, 1]

experiments:
  - name: laboratories
    kind: transport
    item: Beyond, batch correction
    note: >-
      The data are the HIPC T-cell panel of Finak et al. Each laboratory labelled its own cells, and
      the labels serve for the score alone.
    tasks: {family: mixtures}
    model: {architecture: two_sided, layers: 4, align_steps: 10000}
    train:
      steps: 16000
      prompt_length: {mix: [4, 16, 32, 64, 64, 64, 128, 128, 256, 256, 512, 512, 1024, 1024]}
    test:
      prompt_length: [64, 1024]
      baselines: [harmony]  # needs harmonypy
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
      labels: {no_prompt: No correction, transformer: Balanced map, untrained: "Balanced, untrained"}
    claims:
      - claim: After balanced transport, more cells get their own label in another laboratory
        metric: label_accuracy
        where: &cells {shift: cytometry, test_prompt_length: 1024}
        over: {method: no_prompt}
        at_least: 1
      - claim: After balanced transport, more cells get their own label than after any classical map
        metric: label_accuracy
        where: *cells
        over: {method: gaussian_plugin}
        at_least: 1
        also:
          - {metric: label_accuracy, where: *cells, over: {method: entropic}, at_least: 1}
          - {metric: label_accuracy, where: *cells, over: {method: nearest_neighbour}, at_least: 1}
      - claim: After align, more cells get their own label than before it
        metric: label_accuracy
        where: &aligned {shift: cytometry, test_prompt_length: 1024, method: align}
        over: {method: no_prompt}
        at_least: 1
      - claim: Its accuracy is 0.995 of Harmony's or more, and it leaves a smaller gap
        metric: label_accuracy
        where: *aligned
        over: {method: harmony}
        at_least: 0.995
        also: [{metric: class_gap, where: *aligned, over: {method: harmony}, at_most: 1}]
      - claim: Its accuracy is the unbalanced map's or more, and it leaves a smaller gap
        metric: label_accuracy
        where: *aligned
        over: {method: unbalanced}
        at_least: 1
        also: [{metric: class_gap, where: *aligned, over: {method: unbalanced}, at_most: 1}]
      - claim: Training the aligner raises the accuracy
        metric: label_accuracy
        where: *aligned
        over: {method: align_untrained}
        at_least: 1

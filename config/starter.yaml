# A study. `iclops run FILE` runs it, and publishes under results/ by the file's name.
# Only name, kind and tasks are required. A list in place of a number is a sweep.

seeds: [0]     # one model is trained for each
device: auto   # or cpu, or cuda

experiments:
  - name: my-systems
    kind: systems
    # Other families: diagonal, scalar, elliptic, file, or your own as mine.py:Class
    tasks: {family: rotated, dim: 10, low: 1, high: 2}
    covariates: {family: equicorrelated, rho: 0}
    model: {layers: 1}  # try {layers: 12, normalize: true}
    train: {tasks: 5000, prompt_length: [500, 2000]}
    test:
      prompt_length: [1000, 4000, 16000]
      shifts:  # each overrides only what it names
        wider: {tasks: {high: 5}}
        correlated: {covariates: {rho: 0.2}}

  - name: my-transport
    kind: transport
    # Or real digits: {family: dataset, dataset: mnist-sample}
    # Or your table with a class column: {family: dataset, path: samples.csv}
    tasks: {family: gaussian, dim: 2, mean: {low: 4, high: 6}, variance: 1}
    model: {architecture: cross_attention}  # or equivariant
    train: {steps: 500}
    test: {tasks: 50, prompt_length: [16, 64, 256]}

  # Remove the marks to train a forecaster too. It takes a few minutes.
  # - name: my-operators
  #   kind: operators
  #   # Or your own trajectories: {family: recorded, path: runs.npz}
  #   tasks: {family: conservation_law, flux: cubic}
  #   train: {tasks: 5000, steps: 1500}
  #   test: {tasks: 100, rollout: 10}

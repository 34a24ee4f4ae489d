# Every kind at toy sizes, to check an installation. Its numbers mean little.
experiments:
  - name: matrices
    kind: systems
    seeds: [0, 1]
    tasks: {family: rotated, dim: 5, low: 1, high: 2}
    train: {tasks: 500, prompt_length: 500}
    test:
      tasks: 200
      prompt_length: [250, 1000, 4000]
      shifts:
        wider: {tasks: {high: 5}}
        correlated: {covariates: {rho: 0.4}}
    claims:
      - claim: The squared error falls as 1/m
        metric: relative_mse
        statistic: slope
        against: test_prompt_length
        near: -1

  - name: pde
    kind: systems
    tasks: {family: elliptic, space: {basis: p1, dim: 15}}
    train: {tasks: 500, prompt_length: 500}
    test: {tasks: 100, prompt_length: [250, 4000]}

  - name: gaussians
    kind: transport
    tasks: {family: gaussian, dim: 2, mean: {low: 4, high: 6}}
    train: {tasks: 500, steps: 200}
    test: {tasks: 10, prompt_length: [16, 64]}

  - name: digits
    kind: transport
    tasks: {family: dataset, dataset: mnist-sample, autoencoder: {steps: 200}}
    train: {steps: 300}
    test: {tasks: 1, prompt_length: [64]}

  - name: waves
    kind: operators
    tasks: {family: conservation_law, cells: 32, interval: 0.03}
    model: {width: 16, layers: 2}
    train: {tasks: 200, steps: 150}
    test: {tasks: 10, prompt_length: [1, 5], rollout: 3}

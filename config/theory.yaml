# Three conjectures about in-context learning. docs/conjectures.md has the method and the results.
seeds: [0, 1, 2]

experiments:
  - name: threshold
    kind: systems
    item: Beyond, task diversity
    tasks: {family: regression, dim: 4}
    covariates: {label_noise: 0.5}
    model: {architecture: transformer, width: 32, layers: 3, heads: 4}
    train: {tasks: [4, 16, 64, 256, 1024], prompt_length: 8, steps: 4000, batch: 128, rate: 0.01,
            snapshots: [10, 30, 100, 300, 1000]}
    test: {tasks: 4000, prompt_length: 8, pool: true, without: [oracle, no_prompt+ridge]}
    claims:
      - claim: With 4 tasks, the model is within 25% of the pool's Bayes estimator on new tasks
        metric: relative_mse
        where: {train_tasks: 4}
        over: {method: pool_bayes}
        near: 1
        also: {metric: relative_mse, where: {train_tasks: 4}, over: {method: ridge}, at_least: 3}
      - claim: With 1,024 tasks it is within 25% of ridge, and beats the pool's Bayes estimator
        metric: relative_mse
        where: {train_tasks: 1024}
        over: {method: ridge}
        at_most: 1.25
        also: {metric: relative_mse, where: {train_tasks: 1024}, over: {method: pool_bayes}, at_most: 1}

  - name: depth
    kind: systems
    item: Beyond, depth separation
    tasks: {family: dynamics, dim: 4, low: -0.9, high: 0.9}
    model: {architecture: linear_attention, layers: [1, 4]}
    train: {prompt_length: [64, 256, 1024], steps: 3000}
    test: {tasks: 4000, prompt_length: {of: train.prompt_length}}
    claims:
      - claim: One layer has a floor, so from T = 256 to 1,024 its error falls slower than T^−¼
        metric: relative_mse
        where: {model_layers: 1, train_prompt_length: [256, 1024]}
        statistic: slope
        against: train_prompt_length
        at_least: -0.25
        also: {metric: relative_mse, where: {model_layers: 1}, over: {method: no_prompt}, at_most: 0.5}
      - claim: Four layers remove it, with a slope of −0.7 and a quarter of the error at T = 1,024
        metric: relative_mse
        where: {model_layers: 4}
        statistic: slope
        against: train_prompt_length
        at_most: -0.7
        also: {metric: relative_mse, where: {model_layers: 4, train_prompt_length: 1024},
               over: {model_layers: 1}, at_most: 0.25}

  - &commuting
    name: commuting
    kind: operators
    item: Beyond, diversity of nonlinear operators
    tasks: {family: evolution, always: [advection, flux]}
    train: {tasks: 2000, steps: 2500}
    test:
      prompt_length: 5
      without: [no_prompt, nearest_pair]
      shifts:
        dispersion: {tasks: {terms: [], always: [advection, flux, dispersion]}}
        fourth-order: {tasks: {terms: [], always: [advection, flux, fourth_order]}}
    claims:
      - {claim: In domain it halves the error of kernel ridge, metric: relative_error,
         over: {method: kernel_ridge}, at_most: 0.5}
  - <<: *commuting
    name: diverse
    tasks: {family: evolution, always: [advection, flux], terms: [diffusion, reaction, gradient]}
overlays:
  - name: diversity
    experiments: [commuting, diverse]
    where: {shift: "*"}
    claims:
      - {claim: Diverse tasks halve the error on unseen equations, metric: relative_error, at_most: 0.5,
         where: {experiment: diverse, shift: [dispersion, fourth-order]}, over: {experiment: commuting}}

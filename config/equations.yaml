# The equation fit on random evolution equations, and what its prior is worth under noise.
# docs/forecasting.md has the method and the results.
seeds: [0, 1, 2]

experiments:
  - name: prior
    kind: operators
    item: Beyond, the equation fit
    tasks: {family: evolution}
    model: {architecture: equation}
    train: {tasks: 300}
    test:
      tasks: 100
      prompt_length: [5]
      rollout: 10
      without: [nearest_pair]
      shifts:
        noisy: {tasks: {noise: 0.01}}
        very-noisy: {tasks: {noise: 0.05}}
    claims:
      - claim: From clean frames, the error ten steps ahead is under 0.1%
        metric: relative_error
        where: {horizon: 10}
        at_most: 0.001
      - claim: With 1% noise, it is under 3%
        metric: relative_error
        where: {shift: noisy, horizon: 10}
        at_most: 0.03
      - claim: Under noise, the learned prior lowers that error
        metric: relative_error
        where: {shift: "*noisy", horizon: 10}
        over: {method: untrained}
        at_most: 1
      - claim: The 90% bound covers at least 80% of those errors
        metric: coverage
        where: {shift: "*", horizon: 10}
        at_least: 0.8

  - name: new-start
    kind: operators
    item: Beyond, the equation fit
    tasks: {family: evolution}
    model: {architecture: equation}
    train: {tasks: 300}
    test: {tasks: 50, prompt_length: [9], rollout: 9, start: new, without: [nearest_pair]}
    claims:
      - claim: From one example trajectory and a new first frame, nine steps are within 1%
        metric: relative_error
        where: {horizon: 9}
        at_most: 0.01

# Fields in 2-D: the transformer beside the FNO, DMD and the equation fit. It needs the extra
# `rivals`. docs/operator-studies.md has the method and the results.
seeds: [0, 1, 2]
figures: {labels: {outside: Out of domain}}

experiments:
  - name: vorticity
    kind: operators
    item: Beyond, fields in 2-D
    note: >-
      The transformer and the FNO each got the best of eight settings on validation tasks. Their
      numbers of steps take equal times on a core that has instructions for bfloat16.
    tasks: &flow {family: vorticity}
    model: &rivals
      - {architecture: transformer, heads: 4, train: {steps: 2500}}
      - {architecture: fno, train: {steps: 5600}}
    train: &train {tasks: 400}
    test:
      <<: &test {tasks: 20, prompt_length: 5, rollout: 10}
      metrics: &metrics [vrmse, spectrum, drift, correlation_time]
      baselines: &baselines [fine_tuned, dmd, equation]
      without: &without [no_prompt, nearest_pair]
      shifts:
        outside: {tasks: &thin {viscosity: {low: 0.005, high: 0.01}}}
    claims: &equal_time
      - claim: At equal training time, the transformer beats the FNO one and ten steps ahead
        metric: vrmse
        where: {model: transformer, horizon: [1, 10]}
        over: {model: fno}
        at_most: 1

  - name: gray-scott
    kind: operators
    item: Beyond, fields in 2-D
    tasks: &reaction {family: gray_scott}
    model: *rivals
    train: *train
    test:
      <<: *test
      metrics: *metrics
      baselines: *baselines
      without: *without
      shifts:
        outside: {tasks: &fed {feed: {low: 0.048, high: 0.06}}}
    claims: *equal_time

  - name: both
    kind: operators
    item: Beyond, fields in 2-D
    note: One transformer takes as many steps as the two separate ones together.
    tasks: {family: mix, parts: [*flow, *reaction]}
    model: {heads: 4}
    train: {<<: *train, steps: 5000}
    test:
      <<: *test
      metrics: *metrics
      without: *without
      shifts:
        outside: {tasks: {parts: [{<<: [*flow, *thin]}, {<<: [*reaction, *fed]}]}}

  - name: burgers
    kind: operators
    item: Beyond, fields in 2-D
    note: A third equation, of which there are only 20 trajectories to train on.
    tasks:
      family: evolution
      always: [advection, flux, diffusion]
      change: {low: 0.2, high: 0.5}
      points: [32, 32]
    model:
      - {name: fine-tuned, train: {init: both, rate: 0.001}}
      - {name: from scratch, heads: 4}
    train: {tasks: 20, steps: 400}
    test: {<<: *test, metrics: [vrmse], baselines: [dmd], without: *without}
    claims:
      - claim: Fine-tuning on 20 trajectories halves the error of training from scratch
        metric: vrmse
        where: {model: fine-tuned}
        over: {model: from scratch}
        at_most: 0.5

overlays:
  - name: one-for-both
    experiments: [both, vorticity, gray-scott]
    metric: vrmse
    where: {group: [all, vorticity, gray_scott]}
    figures: {labels: {group: part}}
    claims:
      - claim: One model for both equations has at most 1.2 times the error of separate ones
        metric: vrmse
        where: {experiment: both, group: vorticity}
        over: {experiment: vorticity, model: transformer, group: all}
        at_most: 1.2
        also:
          - metric: vrmse
            where: {experiment: both, group: gray_scott}
            over: {experiment: gray-scott, model: transformer, group: all}
            at_most: 1.2
          # Models that had learned nothing would be equal too.
          - {metric: vrmse, where: {experiment: both}, over: {method: last_frame}, at_most: 0.5}

# One model for any two samples. docs/two-sided.md has the method and the results.
# Seed 0 ships as iclops.pretrained("transport"). To ship it, copy
# results/two-sided/any-pair/models/seed=0.safetensors to
# workflow/iclops/transport/trained/transport.safetensors.
seeds: [0, 1]

experiments:
  - name: any-pair
    kind: transport
    item: Beyond, any two samples
    note: >-
      The model trains on random pairs alone, and the baselines are tuned on other random pairs.
      Neither sees the Wasserstein-2 benchmark before its test.
    tasks: {family: mixtures}
    model: {architecture: two_sided, layers: 4, align_steps: 10000}
    train:
      steps: 16000
      prompt_length: {mix: [4, 16, 32, 64, 64, 64, 128, 128, 256, 256, 512, 512, 1024, 1024]}
    test:
      prompt_length: [64, 1024]
      shifts:
        w2: {tasks: {family: w2_benchmark, dim: [2, 4, 8, 16, 32, 64, 128]}}
    claims:
      - claim: From 64 points, the error on the benchmark is 0.8 of the best classical map's or less
        metric: l2_uvp
        statistic: geometric_mean
        where: {shift: "w2*", test_prompt_length: 64}
        over: &classical {method: [gaussian_plugin, entropic, nearest_neighbour]}
        at_most: 0.8
      - claim: From 1,024 points, it is 0.8 of the best classical map's or less
        metric: l2_uvp
        statistic: geometric_mean
        where: {shift: "w2*", test_prompt_length: 1024}
        over: *classical
        at_most: 0.8
      - claim: In no dimension is it over 1.05 of the best classical map's
        metric: l2_uvp
        where: {shift: "w2*"}
        over: *classical
        at_most: 1.05
      - claim: Training lowers the error on the benchmark to 0.85 of the untrained model's or less
        metric: l2_uvp
        statistic: geometric_mean
        where: {shift: "w2*"}
        over: {method: untrained}
        at_most: 0.85

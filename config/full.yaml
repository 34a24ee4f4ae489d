# The default study with more seeds, the three real data sets at CPU sizes, and the models that go
# beyond the papers. docs/transport.md says how the data sets are found.
extends: default.yaml
seeds: &five [0, 1, 2, 3, 4]
seeds_of:
  matrices-diagonal: &eight [0, 1, 2, 3, 4, 5, 6, 7]
  matrices-diverse: *eight
  matrices-not-diverse: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
  pde-rate-tasks: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
  pde-shifts: *five
  pde-longer-prompts: *five
  pde-not-diverse: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
  pde-discretisation: *five
  gaussian-means: &three [0, 1, 2]
  gaussian-variances: *three
  digits: *three
  gaussian-tasks: *five

experiments:
  - name: mnist
    kind: transport
    paper: optimal-transport
    item: Table 1
    seeds: *three
    tasks: {family: dataset, dataset: mnist}
    test: &real-test {prompt_length: [64]}
    note: MNIST (LeCun, Cortes, Burges).
    claims:
      - &table-1
        claim: MMD² is no greater than the paper's (pooled bandwidth, prompts of 64)
        metric: mmd2_pooled
        where: {test_prompt_length: 64}
        at_most: 0.00419
      - &chooses-class
        claim: The prompt chooses the class (share of samples in it, over that of real samples)
        item: Figures 4 and 8
        metric: class_fidelity
        where: {test_prompt_length: 64}
        over: {method: floor}
        at_least: 0.9

  - name: fashion-mnist
    kind: transport
    paper: optimal-transport
    item: Table 1
    seeds: *three
    tasks: {family: dataset, dataset: fashion-mnist}
    test: *real-test
    note: Fashion-MNIST (Xiao, Rasul, Vollgraf).
    claims:
      - {<<: *table-1, at_most: 0.00350}
      - {<<: *chooses-class, item: Figures 5 and 9}

  - name: modelnet10
    kind: transport
    paper: optimal-transport
    item: Table 1
    seeds: *three
    tasks: {family: dataset, dataset: modelnet10}
    test: *real-test
    note: >-
      ModelNet10 (Wu et al.), for academic research only. The official set has 4,899 shapes; a local
      copy may have fewer.
    claims:
      - {<<: *table-1, at_most: 0.0427}
      - {<<: *chooses-class, item: Figures 6 and 10}

  # Beyond the papers: depth

  - name: depth
    kind: systems
    item: Beyond, depth
    seeds: *three
    tasks: &rotated {family: rotated, dim: 10, low: 1, high: 2}
    model: {layers: [1, 2, 4]}
    train: &short {tasks: 2000, prompt_length: 200}
    test: {prompt_length: [200]}
    claims:
      - claim: Four layers reach a relative error of 1e-4 (d = 10, m = 200)
        metric: relative_error
        where: {model_layers: 4}
        at_most: 1e-4

  - name: depth-normalised
    kind: systems
    item: Beyond, depth
    seeds: *three
    tasks: *rotated
    covariates: {family: equicorrelated, rho: 0}
    model: {layers: [1, 4, 8, 12], normalize: true}
    train: *short
    test:
      prompt_length: [200]
      shifts:
        ρ = 0.8: {covariates: {rho: 0.8}}
    note: With enough layers the hand-set start is already exact, and training adds nothing.
    claims:
      - claim: Twelve layers trained at ρ = 0 reach 1e-3 at ρ = 0.8
        metric: relative_error
        where: {model_layers: 12, shift: ρ*}
        at_most: 1e-3
      - claim: Training helps four layers, in and out of domain (worst error over the untrained one)
        metric: relative_error
        where: {model_layers: 4, shift: "*"}
        over: {method: untrained}
        at_most: 0.9

  - name: depth-sources
    kind: systems
    item: Beyond, depth
    seeds: *three
    tasks:
      family: elliptic
      space: {basis: sine, dim: 32}
      diffusion: {field: lognormal, scale: 0.1, amplitude: 1, alpha: 2, beta: 2}
      potential: {field: lognormal, amplitude: 2, alpha: 2, beta: 2}
    covariates: {family: smooth, alpha: 2, beta: 2}
    model: {layers: [8, 12, 24], normalize: true}
    train: {tasks: 2000, prompt_length: 2000, steps: 300, batch: 32}
    test:
      tasks: 200
      prompt_length: [1000, 16000]
      shifts:
        f (2, 1): {covariates: {beta: 1}}
        f (2, 3): {covariates: {beta: 3}}
        f (2, 4): {covariates: {beta: 4}}
        f (1, 2): {covariates: {alpha: 1}}
        f (3, 2): {covariates: {alpha: 3}}
        f (4, 2): {covariates: {alpha: 4}}
    claims:
      - claim: Twenty-four layers reach 1e-3 under every source shift of Figure 5
        metric: relative_error
        where: {model_layers: 24, shift: f*}
        at_most: 1e-3

  - name: depth-noise
    kind: systems
    item: Beyond, depth
    seeds: *three
    tasks: *rotated
    covariates: {family: white, label_noise: 0.5}
    model: {layers: [2, 4, 8], normalize: true}
    train: {tasks: 2000, prompt_length: 20}
    test: {prompt_length: [20]}
    claims:
      - claim: On noisy labels eight layers match tuned ridge (squared error over that of ridge)
        metric: relative_mse
        where: {model_layers: 8}
        over: {method: ridge}
        at_most: 1.05

  # Beyond the papers: distributions never trained on

  - name: unseen-clothes
    kind: transport
    item: Beyond, unseen classes
    seeds: *three
    tasks: &unseen {family: dataset, dataset: fashion-mnist, held_out: [sandal, coat]}
    model: {architecture: equivariant}
    test: {tasks: 8, prompt_length: [64, 256]}
    note: >-
      Neither the autoencoder nor the model saw a sandal or a coat. The model's settings were chosen
      on the validation part of the training split, scoring dress and sneaker held out.
    claims:
      - claim: MMD² on unseen classes is at most 0.0025 (prompts of 256)
        metric: mmd2
        where: &unseen-256 {shift: held_out, test_prompt_length: 256}
        at_most: 0.0025
        # Near-copies of the prompt have a low MMD too, and the untrained model makes those.
        also: &is-new {metric: novelty, where: *unseen-256, at_least: 0.5}
      - claim: A classifier tells its samples from real ones at most 65% of the time
        metric: c2st
        where: *unseen-256
        at_most: 0.65
      - claim: Its samples are new (distance to the prompt, over that of real samples)
        metric: novelty
        where: *unseen-256
        at_least: 0.5
      - claim: From prompts of 64 it beats every classical baseline (MMD² over the best one's)
        metric: mmd2
        where: {shift: held_out, test_prompt_length: 64}
        over: {method: [gaussian_plugin, entropic, resample, no_prompt]}
        at_most: 1
        also: *is-new

  - name: unseen-clothes-paper
    kind: transport
    item: Beyond, unseen classes
    seeds: [0]
    tasks: *unseen
    test: {tasks: 2, prompt_length: [64, 256]}
    note: The paper's model memorises its classes, and answers an unseen one with those it knows.

  - name: equivariant-means
    kind: transport
    item: Beyond, unseen classes
    seeds: *three
    tasks: {family: gaussian, dim: 2, mean: {low: 4, high: 6}, variance: 1}
    model: {architecture: equivariant}
    test: &all-lengths {tasks: 50, prompt_length: [16, 64, 256, 1024], without: [entropic]}
    claims: &as-good-as-plug-in
      - claim: On Gaussians it stays near the plug-in (worst L²-UVP ratio, prompts of 16 to 1,024)
        metric: l2_uvp
        over: {method: gaussian_plugin}
        at_most: 1.2

  - name: equivariant-variances
    kind: transport
    item: Beyond, unseen classes
    seeds: *three
    tasks: {family: gaussian, dim: 2, mean: 0, variance: {low: 1, high: 3}}
    model: {architecture: equivariant}
    test: *all-lengths
    claims: *as-good-as-plug-in

  # Beyond the papers: are the maps optimal?

  - name: convex-equivariant
    kind: transport
    item: Beyond, optimal maps
    seeds: *three
    tasks: &convex {family: convex, dim: [2, 8, 32]}
    model: {architecture: equivariant}
    test: &convex-test {tasks: 50, prompt_length: [64], baselines: [nearest_neighbour], timing: true}
    claims:
      - claim: The equivariant model's L²-UVP is below the best classical one's (worst ratio of d = 2, 8, 32)
        metric: l2_uvp
        over: {method: [gaussian_plugin, entropic, nearest_neighbour, no_prompt]}
        at_most: 1

  - name: convex-paper
    kind: transport
    item: Beyond, optimal maps
    seeds: [0]
    tasks: *convex
    test: *convex-test

overlays:
  - name: unseen-clothes
    experiments: [unseen-clothes, unseen-clothes-paper]
    metric: mmd2
    where: {shift: [none, held_out]}
    figures: {labels: {unseen-clothes: Equivariant, unseen-clothes-paper: Cross-attention}}
  - name: gaussian-means
    experiments: [gaussian-means, equivariant-means]
    figures: {labels: {gaussian-means: Cross-attention, equivariant-means: Equivariant}}

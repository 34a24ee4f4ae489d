# The transport paper at its own widths, rates and epochs, for one GPU. From the time of one step
# on an H200, it is estimated at an hour and a half. What differs from the paper:
# - A step of the Gaussian figures takes 64 tasks, not one. Each model still sees 5,000 tasks 1,000
#   times, in 78,125 steps in place of 5,000,000.
# - Those figures are scored on 500 test tasks, not 2,000, since scoring runs on the CPU.
# - The paper states neither λ, the prompt length nor the autoencoders' batch, so those are ours.
# The linear-systems paper and Figure 7 are at their own sizes in the default config already.
experiments:
  - name: gaussian-means
    kind: transport
    paper: optimal-transport
    item: Figure 2
    tasks: {family: gaussian, dim: 2, mean: {low: 4, high: 6}, variance: 1}
    model: &wide {architecture: cross_attention, width: 2048, heads: 4}
    train: &synthetic {tasks: 5000, epochs: 1000, batch: 64, queries: 256, rate: 3e-5}
    test: &many {tasks: 500}

  - name: gaussian-variances
    kind: transport
    paper: optimal-transport
    item: Figure 3
    tasks: {family: gaussian, dim: 2, mean: 0, variance: {low: 1, high: 3}}
    model: *wide
    train: *synthetic
    test: *many

  - name: mnist
    kind: transport
    paper: optimal-transport
    item: Table 1
    tasks:
      family: dataset
      dataset: mnist
      latent_dim: 4
      autoencoder: {channels: [64, 128, 256], epochs: 100, batch: 256, rate: 1e-3}
    model: *wide
    train: &real {epochs: 3000, batch: 1, queries: 256, rate: 3e-5}

  - name: fashion-mnist
    kind: transport
    paper: optimal-transport
    item: Table 1
    tasks:
      family: dataset
      dataset: fashion-mnist
      latent_dim: 15
      autoencoder: {channels: [64, 128, 256], epochs: 300, batch: 256, rate: 1e-3, ssim: 0.25}
    model: *wide
    train: *real

  - name: modelnet10
    kind: transport
    paper: optimal-transport
    item: Table 1
    tasks:
      family: dataset
      dataset: modelnet10
      latent_dim: 10
      autoencoder: {channels: [64, 128, 256], epochs: 300, rate: 1e-3}
    model: *wide
    train: *real

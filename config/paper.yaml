# The transport paper at its own widths and epochs. This is days of work for GPUs.
# The linear-systems paper and Figure 7 are at their own sizes in the default config already.
# The paper states neither λ nor the prompt length, so those are ours.
experiments:
  - name: gaussian-means
    kind: transport
    item: Figure 2
    tasks: {family: gaussian, dim: 2, mean: {low: 4, high: 6}, variance: 1}
    model: &wide {architecture: cross_attention, width: 2048, heads: 4}
    train: &synthetic {tasks: 5000, epochs: 1000, batch: 1, queries: 256, rate: 3e-5}
    test: &many {tasks: 2000}

  - name: gaussian-variances
    kind: transport
    item: Figure 3
    tasks: {family: gaussian, dim: 2, mean: 0, variance: {low: 1, high: 3}}
    model: *wide
    train: *synthetic
    test: *many

  - name: mnist
    kind: transport
    item: Table 1
    tasks:
      family: dataset
      dataset: mnist
      latent_dim: 4
      autoencoder: {channels: [64, 128, 256], epochs: 100, rate: 1e-3}
    model: *wide
    train: &real {epochs: 3000, batch: 1, queries: 256, rate: 3e-5}

  - name: fashion-mnist
    kind: transport
    item: Table 1
    tasks:
      family: dataset
      dataset: fashion-mnist
      latent_dim: 15
      autoencoder: {channels: [64, 128, 256], epochs: 300, rate: 1e-3, ssim: 0.25}
    model: *wide
    train: *real

  - name: modelnet10
    kind: transport
    item: Table 1
    tasks:
      family: dataset
      dataset: modelnet10
      latent_dim: 10
      autoencoder: {channels: [64, 128, 256], epochs: 300, rate: 1e-3}
    model: *wide
    train: *real

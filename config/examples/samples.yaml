# Your own samples: a table, and images and point clouds through an autoencoder.
experiments:
  - name: table
    kind: transport
    tasks:
      family: dataset
      path: config/examples/inputs/curves.csv
      class_column: shape
      held_out: [wave]
      source: uniform
    model: {architecture: equivariant}
    train: {prompt_length: 32, queries: 64, steps: 100}
    test: &test {tasks: 2, prompt_length: [32]}

  - name: images
    kind: transport
    tasks:
      family: dataset
      path: config/examples/inputs/bars.npz
      latent_dim: 2
      autoencoder: {steps: 300, batch: 16}
    train: &brief {prompt_length: 16, queries: 32, batch: 2, steps: 400}
    test: *test

  - name: clouds
    kind: transport
    tasks:
      family: dataset
      path: config/examples/inputs/ellipsoids.npz
      latent_dim: 3
      autoencoder: {steps: 300, batch: 8}
    train: *brief
    test: *test

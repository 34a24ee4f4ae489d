# Another discretisation as a shift, and noisy labels beside tuned ridge regression.
experiments:
  - name: across-schemes
    kind: systems
    tasks:
      family: elliptic
      space: {basis: p1, dim: 15}
      diffusion: {field: lognormal, scale: 0.1, amplitude: 3}
    train: {tasks: 1000}
    test:
      tasks: 200
      shifts:
        differences: {tasks: {space: {basis: fd}}}
        sines: {tasks: {space: {basis: sine}}}

  - name: noisy-labels
    kind: systems
    tasks: {family: rotated, dim: 10}
    covariates: {label_noise: 0.5}
    train: {tasks: 2000, prompt_length: 40}
    test: {tasks: 200, prompt_length: [15, 40, 160]}

# Finite elements in 2-D. Run the examples from the project's root.
experiments:
  - name: square
    kind: systems
    tasks:
      family: elliptic
      space: {basis: p1, mesh: square, refine: 2}
      diffusion: &diffusion {field: lognormal, scale: 0.1, amplitude: 5}
      potential: {field: piecewise, cells: 2, low: 0, high: 4}
    train: &train {tasks: 1000}
    test: &test {tasks: 100, prompt_length: [1000, 16000]}

  - name: l-shape
    kind: systems
    tasks:
      family: elliptic
      space: {basis: eigen, mesh: lshape, refine: 4, dim: 16}
      diffusion: *diffusion
    covariates: {family: smooth}
    train: *train
    test: *test

  - name: ring
    kind: systems
    tasks:
      family: elliptic
      space: {basis: p1, mesh: config/examples/inputs/ring.msh}
      diffusion: *diffusion
    model: {layers: 12, normalize: true}
    train: {tasks: 200, prompt_length: 200, steps: 50, batch: 8}
    test: {tasks: 50, prompt_length: [200, 1000]}

overlays:
  - name: domains
    experiments: [square, l-shape]

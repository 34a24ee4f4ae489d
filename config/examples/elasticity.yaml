# Your own weak form: an elastic bracket that is fixed to a wall. Run it from the project's root.
experiments:
  - name: bracket
    kind: systems
    tasks:
      family: weak_form
      form: config/examples/elasticity.py:elasticity
      unknown: vector
      space: {basis: eigen, mesh: bracket, refine: 1, dim: 12}
      boundaries: {xmin: dirichlet, rest: neumann}
      coefficients:
        shear: {field: lognormal, amplitude: 8}
        lame: 1.5
      materials:
        wall: {shear: {field: piecewise, cells: 1, low: 1, high: 3}}
    covariates: {family: smooth}
    model: {architecture: learned_prior}
    train: {tasks: 300}
    test: {tasks: 50, prompt_length: [1, 2, 4]}

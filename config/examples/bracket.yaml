# Heat in a bracket of unknown conductivity, from 30 noisy sensors. docs/pdes.md explains it.
experiments:
  - name: heat
    kind: systems
    tasks:
      family: elliptic   # −∇·(a∇u) + b·∇u + Vu = f
      space: {basis: eigen, mesh: bracket, refine: 1}   # or your file's path
      diffusion: {field: lognormal, amplitude: 8, margin: 0.25}
      potential: 0
      boundaries: {xmin: dirichlet, rest: neumann}
    covariates: {family: smooth}
    model: {architecture: learned_prior}
    test: {tasks: 20, prompt_length: [1, 5], sensors: 30, noise: 0.01, without: [oracle]}

# Bayesian calibration of a real part, from five load cases. docs/pdes.md has the results, and
# says how to get the mesh.
seeds: [0, 1, 2]

experiments:
  - name: fields
    kind: systems
    item: Beyond, whole solutions
    tasks: &wheelset
      family: elliptic
      space: {basis: eigen, mesh: data/wheelset.vtk}
      diffusion: {field: lognormal, amplitude: 8}
      potential: 0
      boundaries: {xmin: dirichlet, xmax: dirichlet, rest: neumann}
    covariates: &smooth {family: smooth}
    model: &prior {architecture: learned_prior}
    train: &few {tasks: 300}  # for the baselines
    test:
      tasks: 20
      prompt_length: 5
      baselines: [pod_galerkin]
      without: [oracle]
      shifts: &loads
        patch: {covariates: {family: points, radius: 0.07}}
        flux: {covariates: {family: points, radius: 0.07, on_boundary: true}}
        point: {covariates: {family: points}}
    claims:
      - claim: Five clean solutions give 1e-4 for smooth, patch, flux and point loads
        metric: relative_error
        where: {shift: "*"}
        at_most: 1e-4

  - name: blocks
    kind: systems
    item: Beyond, whole solutions
    tasks: *wheelset
    covariates: *smooth
    model: *prior
    train: *few
    test:
      tasks: 10
      prompt_length: 5
      baselines: [pod_galerkin]
      without: [oracle]
      shifts:
        blocks: {tasks: {diffusion: {field: piecewise, cells: 4, low: 0.3, high: 3}}}
    claims:
      - claim: They give 1e-3 for blocks of materials, which the prior lacks
        metric: relative_error
        where: {shift: blocks}
        at_most: 1e-3
      - &under-shifts
        claim: The 90% bound covers at least 75% under each shift
        metric: coverage
        where: {shift: "*"}
        at_least: 0.75

  - name: sensors
    kind: systems
    item: Beyond, sensors
    seeds: [0, 1, 2, 3, 4, 5]
    tasks: *wheelset
    covariates: *smooth
    model: *prior
    train: *few
    test: &sensors
      tasks: 80
      prompt_length: 5
      sensors: 40
      noise: 0.01
      baselines: [pod_galerkin]
      without: [oracle]
      shifts: *loads
    claims:
      - claim: From 40 noisy sensors, the 90% bound covers 85 to 97% for each kind of load
        metric: coverage
        where: {shift: "*"}
        at_least: 0.85
        also: {metric: coverage, where: {shift: "*"}, at_most: 0.97}
      - claim: The error is at most a third of that with typical coefficients, for each kind
        metric: relative_error
        where: {shift: "*"}
        over: {method: typical}
        at_most: 0.333

  - name: sensors-shifted
    kind: systems
    item: Beyond, sensors
    seeds: [0, 1, 2, 3]
    tasks: *wheelset
    covariates: *smooth
    model: *prior
    train: *few
    test:
      <<: *sensors
      tasks: 30
      shifts:
        stronger: {tasks: {diffusion: {amplitude: 16}}}
        rougher: {tasks: {diffusion: {beta: 1.5}}}
        larger: {tasks: {diffusion: {scale: 3}}}
        blocks: {tasks: {diffusion: {field: piecewise, cells: 4, low: 0.3, high: 3}}}
    claims: [*under-shifts]

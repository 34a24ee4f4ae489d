# The linear-systems paper's questions, put to advection, to Robin boundaries and to a part in 3-D.
# docs/papers.md has the results. Each problem has two experiments. The first trains on diverse tasks,
# and shifts the tasks and the sources. The second trains on tasks that all commute.
seeds: [0, 1, 2]

experiments:
  - name: advection
    kind: systems
    item: Beyond, advection
    tasks: &advection
      family: elliptic
      space: {basis: p1, mesh: square, refine: 3}  # 49 unknowns
      diffusion: {field: lognormal, scale: 0.3, amplitude: 3}
      potential: 1
      velocity: {mean: [0.5, 0], drift: 0.3, eddies: 0.4}
    covariates: &smooth {family: smooth, alpha: 2, beta: 1}
    model: &both-models
      - {architecture: learned_prior, train: {tasks: 2000}}
      - {architecture: one_layer, train: {tasks: 10000, prompt_length: 20000}}
    test:
      tasks: 50
      prompt_length: &lengths [1, 4, 16, 1000, 32000]
      shifts:
        task: {tasks: {velocity: {mean: [-0.5, 0.5], beta: 0}}}  # another way, in rougher eddies
        source: &rough-source {covariates: {beta: 0.5}}
    claims: &shift-claims
      - claim: The tasks are diverse
        metric: centraliser_dimension
        where: {model: one_layer}
        at_most: 1
      - claim: The task shift does the layer no harm (error over the in-domain one, m = 32,000)
        metric: relative_error
        where: {model: one_layer, shift: task, test_prompt_length: 32000}
        over: {shift: none}
        at_most: 1.25
        also:
          metric: relative_error
          where: {model: one_layer, test_prompt_length: 32000}
          at_most: 0.1
      - claim: The shift of the source breaks the layer (the same ratio)
        metric: relative_error
        where: {model: one_layer, shift: source, test_prompt_length: 32000}
        over: {shift: none}
        at_least: 1.25
      - claim: From 16 pairs the learned prior beats the layer's 32,000, under every shift too
        metric: relative_error
        where: {model: learned_prior, shift: "*", test_prompt_length: 16}
        over: {model: one_layer, test_prompt_length: 32000}
        at_most: 1
      - &covers
        claim: The learned prior's 90% bound covers at least 75% under each shift, at every m
        metric: coverage
        where: {shift: "*"}
        at_least: 0.75

  - name: advection-alike
    kind: systems
    item: Beyond, advection
    tasks:  # only a constant V varies
      <<: *advection
      diffusion: {field: lognormal, scale: 0.3, amplitude: 0}
      potential: &constant {field: piecewise, cells: 1, low: 1, high: 10}
      velocity: {mean: [0.5, 0]}
    covariates: *smooth
    model: *both-models
    test:
      tasks: 50
      prompt_length: *lengths
      shifts:
        task:
          tasks:
            diffusion: {amplitude: 3}
            potential: {low: 1, high: 1}
            velocity: {mean: [-0.5, 0.5], drift: 0.3, eddies: 0.4, beta: 0}
    claims: &diversity-claims
      - claim: The tasks are not diverse
        metric: centraliser_dimension
        where: {model: one_layer}
        at_least: 2
      - claim: Then the task shift harms the layer (error over the in-domain one, m = 32,000)
        metric: relative_error
        where: {model: one_layer, shift: task, test_prompt_length: 32000}
        over: {shift: none}
        at_least: 1.25
      - *covers

  - name: robin
    kind: systems
    item: Beyond, Robin boundaries
    tasks: &robin
      family: elliptic
      space: {basis: p1, mesh: lshape, refine: 2}  # 60 unknowns
      diffusion: {field: lognormal, scale: 1, amplitude: 3}
      potential: 0
      boundaries:
        xmax: dirichlet
        rest: {condition: robin, coefficient: {field: lognormal, scale: 1, amplitude: 6}}
    covariates: *smooth
    model: *both-models
    test:
      tasks: 50
      prompt_length: *lengths
      shifts:
        task: {tasks: {boundaries: {rest: {coefficient: {scale: 10}}}}}  # stronger cooling
        source: *rough-source
    claims: *shift-claims

  - name: robin-alike
    kind: systems
    item: Beyond, Robin boundaries
    tasks:
      <<: *robin
      diffusion: {field: lognormal, scale: 1, amplitude: 0}
      potential: *constant
      boundaries:
        xmax: dirichlet
        rest: {condition: robin, coefficient: {field: lognormal, scale: 1, amplitude: 0}}
    covariates: *smooth
    model: *both-models
    test:
      tasks: 50
      prompt_length: *lengths
      shifts:
        task:
          tasks:
            diffusion: {amplitude: 3}
            potential: {low: 0, high: 0}
            boundaries: {rest: {coefficient: {scale: 10, amplitude: 6}}}
    claims: *diversity-claims

  - name: bracket
    kind: systems
    item: Beyond, a part in 3-D
    tasks: &bracket
      family: elliptic
      space: {basis: eigen, mesh: bracket, refine: 2, dim: 32}
      diffusion: {field: lognormal, scale: 1, amplitude: 8}
      potential: 1
      materials:
        wall: {diffusion: {field: piecewise, cells: 1, low: 0.5, high: 2}}
      boundaries: {hole: dirichlet, rest: neumann}
    covariates: *smooth
    model: *both-models
    test:
      tasks: 20
      prompt_length: *lengths
      shifts:
        task: {tasks: {materials: {wall: {diffusion: {low: 4, high: 8}}}}}  # a better conductor
        source: *rough-source
    claims: *shift-claims

  - name: bracket-alike
    kind: systems
    item: Beyond, a part in 3-D
    tasks:
      <<: *bracket
      diffusion: {field: lognormal, scale: 1, amplitude: 0}
      potential: *constant
      materials:
        wall: {diffusion: {field: piecewise, cells: 1, low: 1, high: 1}}
    covariates: *smooth
    model: *both-models
    test:
      tasks: 20
      prompt_length: *lengths
      shifts:
        task:
          tasks:
            diffusion: {amplitude: 8}
            potential: {low: 1, high: 1}
            materials: {wall: {diffusion: {low: 4, high: 8}}}
    claims: *diversity-claims

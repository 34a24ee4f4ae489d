# Nonlinear and time-dependent operators. docs/operator-studies.md has the results.
seeds: [0, 1]

experiments:
  - name: conservation
    kind: operators
    item: Beyond, conservation laws
    note: >-
      The published errors are those of CHOP (arXiv 2606.12318). The comparison is loose: our
      trajectories are from our own solver, and our model trains on prompts from one trajectory.
      Two of its defaults were added after a first test, as docs/operator-studies.md explains.
    tasks: {family: conservation_law, flux: cubic}
    test:
      prompt_length: [1, 3, 5]
      rollout: 10
      shifts:
        sin-cos: {tasks: {flux: sin_cos}}
        tanh: {tasks: {flux: tanh}}
        buckley-leverett: {tasks: {flux: buckley_leverett}}
    claims:
      - claim: Five pairs give a relative error of 1% one step ahead, on new cubic fluxes
        metric: relative_error
        where: {test_prompt_length: 5}
        at_most: 0.01
      - claim: On sin u − cos u, the errors one and ten steps ahead are below CHOP's
        metric: relative_error
        where: {shift: sin-cos, test_prompt_length: 5}
        at_most: 0.0222
        also:
          metric: relative_error
          where: {shift: sin-cos, test_prompt_length: 5, horizon: 10}
          at_most: 0.116
      - claim: On tanh u, the errors one and ten steps ahead are below CHOP's
        metric: relative_error
        where: {shift: tanh, test_prompt_length: 5}
        at_most: 0.0313
        also:
          metric: relative_error
          where: {shift: tanh, test_prompt_length: 5, horizon: 10}
          at_most: 0.195
      - claim: On the Buckley-Leverett flux, the errors one and ten steps ahead are below CHOP's
        metric: relative_error
        where: {shift: buckley-leverett, test_prompt_length: 5}
        at_most: 0.0951
        also:
          metric: relative_error
          where: {shift: buckley-leverett, test_prompt_length: 5, horizon: 10}
          at_most: 0.334
      - claim: On every flux, the model has at most half the error of the best simple baseline
        metric: relative_error
        where: {shift: "*", test_prompt_length: 5}
        over: {method: [no_prompt, last_frame, nearest_pair, kernel_ridge]}
        at_most: 0.5
      - claim: On every flux, five pairs are better than one
        metric: relative_error
        where: {shift: "*", test_prompt_length: 5}
        over: {test_prompt_length: 1}
        at_most: 1

  - name: fourteen-problems
    kind: operators
    item: Beyond, ICON's problems
    note: >-
      ICON shows its model scattered points of each function. Ours gets one shared grid, which is
      an easier setting.
    tasks: {family: icon_suite}
    claims:
      - claim: One model has a mean relative L¹ error of 3% over the 14 types, from five pairs
        metric: relative_l1
        where: {test_prompt_length: 5}
        at_most: 0.03
      - claim: On every type, it is better than the same network without a prompt
        metric: relative_l1
        where: {group: "type-*", test_prompt_length: 5}
        over: {method: no_prompt}
        at_most: 1
      - claim: On every type, it is better than kernel ridge on the prompt
        metric: relative_l1
        where: {group: "type-*", test_prompt_length: 5}
        over: {method: kernel_ridge}
        at_most: 1

  - name: fourteen-plain
    kind: operators
    item: Beyond, ICON's problems
    note: The same transformer without its affine guess, and that guess without the transformer.
    tasks: {family: icon_suite}
    model: {affine_guess: false}
    test: {baselines: [affine_guess], without: [no_prompt]}
    claims:
      - claim: A plain transformer has a mean relative L¹ error of 3% too
        metric: relative_l1
        where: {test_prompt_length: 5}
        at_most: 0.03
      - claim: On every type, it is better than the affine guess alone
        metric: relative_l1
        where: {group: "type-*", test_prompt_length: 5}
        over: {method: affine_guess}
        at_most: 1

  - name: scattered-problems
    kind: operators
    item: Beyond, ICON's problems
    note: >-
      As in ICON's paper, each function is known at 41 to 50 points. They are random, and a pair's
      input and output share them.
    tasks: {family: icon_suite, scattered: true}
    test: {without: [no_prompt]}
    claims:
      - claim: From scattered points too, the mean relative L¹ error is 3%, from five pairs
        metric: relative_l1
        where: {test_prompt_length: 5}
        at_most: 0.03
      - claim: On every type, it is better than kernel ridge on the prompt
        metric: relative_l1
        where: {group: "type-*", test_prompt_length: 5}
        over: {method: kernel_ridge}
        at_most: 1

  - name: softmax-on-matrices
    kind: systems
    item: Beyond, softmax attention
    tasks: {family: rotated, dim: 4, low: 1, high: 5}
    model:
      - {architecture: transformer}
      - {architecture: one_layer}
    train: {prompt_length: {mix: [2, 4, 8, 16]}}
    test: {prompt_length: [2, 4, 8, 16]}
    claims:
      - claim: On short prompts, the softmax transformer is better than the paper's layer
        metric: relative_error
        where: {model: transformer}
        over: {model: one_layer}
        at_most: 1
      - claim: From two pairs on, it is better than ignoring the prompt
        metric: relative_error
        where: {model: transformer}
        over: {method: no_prompt}
        at_most: 1

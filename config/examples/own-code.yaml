# Task families, models and baselines from your own Python files.
experiments:
  - name: tridiagonal
    kind: systems
    tasks: {family: config/examples/own_systems.py:Tridiagonal, dim: 6}
    model: {architecture: config/examples/own_systems.py:Richardson}
    train: {tasks: 500, prompt_length: 100, steps: 200}
    test:
      tasks: 100
      prompt_length: [50, 200]
      baselines: [config/examples/own_systems.py:nearest_pair]
      shifts:
        coupled: {tasks: {coupling: 0.9}}

  - name: skewed
    kind: transport
    tasks: {family: config/examples/own_transport.py:Skewed, dim: 2}
    model: {architecture: config/examples/own_transport.py:Rescale}
    train: {tasks: 200, steps: 200, rate: 2e-2}
    test:
      tasks: 10
      prompt_length: [32, 128]
      baselines: [config/examples/own_transport.py:translate]

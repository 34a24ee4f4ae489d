# Your own family of operators, under the built-in transformer and under a network of your own.
experiments:
  - name: stirring
    kind: operators
    tasks: {family: config/examples/own_operators.py:Stirring}
    model:
      - {architecture: transformer, width: 32, layers: 2}
      - {architecture: config/examples/own_operators.py:Spectral}
    train: {tasks: 500, steps: 200}  # a short trial; the default is 14,000 steps
    test: {tasks: 20, rollout: 5}

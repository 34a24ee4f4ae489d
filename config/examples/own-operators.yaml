# Your own family of operators, under the built-in transformer and under a network of your own.
experiments:
  - name: stirring
    kind: operators
    tasks: {family: config/examples/own_operators.py:Stirring}
    model:
      - {architecture: transformer, width: 32, layers: 2}
      - {architecture: config/examples/own_operators.py:Spectral}
    train: {tasks: 1000, steps: 500}
    test: {tasks: 50, rollout: 5}

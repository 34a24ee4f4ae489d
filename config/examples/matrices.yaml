# Your own matrices: here sixty non-symmetric ones in one Matrix Market file.
experiments:
  - name: upwind
    kind: systems
    tasks: {family: file, path: config/examples/inputs/upwind.mtx}
    train: {tasks: 1000, prompt_length: 1000}

# The study is named after this file, so it is published under results/spectra/.
experiments:
  - name: narrow
    kind: systems
    tasks: {family: rotated, dim: 4, low: 1, high: 2}
    train: {tasks: 500, prompt_length: 500}
    test: {tasks: 100, prompt_length: [4000]}

  - name: wide
    kind: systems
    tasks: {family: rotated, dim: 4, low: 1, high: 10}
    train: {tasks: 500, prompt_length: 500}
    test: {tasks: 100, prompt_length: [4000]}

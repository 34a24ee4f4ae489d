# Trains the model that ships as iclops.pretrained("forecast"). docs/forecasting.md has the method.
# To ship it, copy results/forecaster/forecast/models/*.safetensors to
# workflow/iclops/operators/trained/forecast.safetensors.
seeds: [0]

experiments:
  - name: forecast
    kind: operators
    item: Beyond, the shipped forecaster
    tasks:
      family: evolution
      # No equation of the library explains the last two, so they are what the network is for.
      terms:
        [advection, flux, diffusion, nonlinear_diffusion, dispersion, fourth_order, reaction,
         gradient, forcing, varying_speed, varying_growth]
    model: {architecture: forecaster, fits: 600}
    train: {tasks: 60000, steps: 30000, prompt_length: {mix: [2, 3, 4, 4, 5, 5, 5]}}
    test:
      tasks: 100
      prompt_length: [5]
      rollout: 10
      without: [nearest_pair]
      shifts:
        noisy: {tasks: {noise: 0.01}}

format: 1
seed: 4321
labs:
  00_quickstart:
    add_noise: 1.0
    guide: 2.5

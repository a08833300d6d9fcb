# The points for each exercise. Change them as you like, or delete an exercise or a lab.
# The seed chooses the inputs that answers are marked on, so keep this file from students.
format: 1
seed: 197366
labs:
  00_quickstart:
    add_noise: 1.0
    clean_from_v: 1.0
    guide: 2.5

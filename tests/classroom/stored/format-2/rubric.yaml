# The points for each exercise and written question. Change them, or delete a line or a lab.
# The seed chooses the inputs that answers are marked on, so keep this file from students.
format: 2
seed: 167487
labs:
  00_quickstart:
    add_noise: 1.0
    clean_from_v: 1.0
    guide: 2.5
    sampling_loop: 3.0
    mended_start: 2.0
    00_quickstart question 1: 2.0
    00_quickstart question 2: 0.0
    00_quickstart question 3: 0.0

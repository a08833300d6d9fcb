"""Generative models, small enough to read and exact enough to trust.

One convention holds everywhere: a noisy item is `x = alpha * x0 + sigma * eps`, where `x0` is
data and `eps` is standard normal noise. Start reading at `gentools.diffusion`.
"""

__version__ = "0.1.0"

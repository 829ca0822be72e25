"""MCMC kernels: emcee moves, each with its warm-up. See `base.Kernel`, and `selection` for their order.

A move draws random numbers only from `model.random`, and accepts proposals through `Move.update`.
"""

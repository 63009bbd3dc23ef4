"""The proposer and the refiner: one trainer, which runs in our own kernels, serves both."""

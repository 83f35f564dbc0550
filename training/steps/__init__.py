"""One module for each step of Dong et al.'s Algorithm 1. Each has a `main(run)`."""

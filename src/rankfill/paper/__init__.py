"""The parts of Douik and Hassibi's paper that are not solvers."""

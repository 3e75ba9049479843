"""Keep each process to one core. Runs spread by process, and nested thread pools only fight each other."""

import os


def use_one_thread() -> None:
    """Call this before NumPy is imported. It also makes sums, and so the files, the same on any number of cores."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"

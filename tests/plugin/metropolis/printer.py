from harness.backends.emcee.printer import EmceePrinter


class MetropolisPrinter(EmceePrinter):
    """A NumPy log density is all that a random walk needs."""

    backend, filename = "metropolis", "model_metropolis.py"


PRINTER = MetropolisPrinter

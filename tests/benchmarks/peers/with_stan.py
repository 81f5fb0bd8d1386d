from pathlib import Path

import cmdstanpy

from harness.backends.stan import toolchain
from tests.benchmarks.peers import CHAINS, CORES
from tests.benchmarks.peers.data import FAMILIES


def build(data, variant):
    source = Path(__file__).with_name(f"{data['model']}.stan").read_text()
    executable, _ = toolchain.executable(source, None, False, print)
    model = cmdstanpy.CmdStanModel(exe_file=executable)
    numbers = {key: x for key, x in data.items() if key not in ("model", "labels", "folder")}
    numbers |= {key: data[key] + 1 for key in ("state", "group") if key in data}
    numbers |= {"family": FAMILIES.index(data["family"]) + 1} if "family" in data else {}
    cmdstanpy.write_stan_json(path := Path(data["folder"]) / "data.json", numbers)
    settings = {"chains": CHAINS, "parallel_chains": CORES, "show_progress": False}

    def sample(seed, draws):
        fit = model.sample(path, seed=seed, iter_sampling=draws, metric=f"{variant}_e", **settings)
        values = fit.draws()
        return lambda: values[:, :, 7:].swapaxes(0, 1)

    return lambda draws: lambda seed: sample(seed, draws)

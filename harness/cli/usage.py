"""The text of a bare `--help`. Hydra would take a second over it, listing its own config groups."""

import string
import textwrap

import yaml

from harness.system.paths import CONF


def usage() -> str:
    config = (CONF / "config.yaml").read_text()
    options = {
        folder.relative_to(CONF).as_posix(): sorted(path.stem for path in folder.glob("*.yaml"))
        for folder in sorted(CONF.glob("*/**/"))
    }
    groups = "".join(f"{name}: {', '.join(each)}\n" for name, each in options.items() if each)
    own = config.partition("\n\n")[2].partition("\nhydra:")[0]
    sampler = textwrap.indent((CONF / "sampler" / "tuned.yaml").read_text(), "  ")
    settings = f"{own}\nsampler:\n{sampler}\n--cfg job also shows the model's settings."
    template = string.Template(yaml.safe_load(config)["hydra"]["help"]["template"])
    return template.substitute(APP_CONFIG_GROUPS=groups, CONFIG=settings)

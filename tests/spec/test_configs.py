import time

import pytest
import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import harness
from harness.configs import loading
from harness.errors import InputError
from harness.system.paths import CONF
from tests.support import cli


def chain(first, next_of, length=9):
    lines = [f"  a0: {first}", *(f"  a{i}: {next_of(i)}" for i in range(1, length))]
    return "\n".join(["formula: y ~ x", "levels:", *lines, ""])


def nine(word, between=","):
    return between.join([word] * 9)


BOMBS = {
    "aliases": (chain("&a0 [a, b]", lambda i: f"&a{i} [{nine(f'*a{i - 1}')}]"), "aliases repeat"),
    "merges": (chain("&a0 {a: b}", lambda i: f"&a{i} {{<<: [{nine(f'*a{i - 1}')}]}}"), "aliases"),
    "itself": ("levels: &a {b: [*a]}", "holds itself"),
    "deep": (f"levels: {'[' * 1000}{']' * 1000}", "nested more than"),
    "deep_aliases": (chain("&a0 [a]", lambda i: f"&a{i} [*a{i - 1}]", 100), "nested more than"),
    "texts": (chain("ab", lambda i: nine(f"${{.a{i - 1}}}", "")), "interpolations fill in"),
    "lists": (chain("[a]", lambda i: f"[{nine(repr(f'${{..a{i - 1}}}'))}]"), "interpolations fill"),
    "loop": ("defaults: [loop, _self_]", "includes itself"),
}


def write(folder, **texts):
    (folder / "model").mkdir(exist_ok=True)
    for name, text in texts.items():
        (path := folder / "model" / f"{name}.yaml").parent.mkdir(exist_ok=True)
        path.write_text(text)
    return path


@pytest.mark.parametrize("name", BOMBS)
def test_python_refuses_a_config_that_explodes(tmp_path, name):
    text, message = BOMBS[name]
    start = time.process_time()
    with pytest.raises(InputError, match=message):
        harness.fit(write(tmp_path, **{name: text}), backend="emcee")
    assert time.process_time() - start < 10


@pytest.mark.parametrize("name", ["aliases", "merges", "itself"])
def test_python_refuses_one_that_the_caller_loaded(name):
    text, message = BOMBS["aliases" if name == "merges" else name]
    config = yaml.safe_load(text)
    given = {"model": "formula", "overrides": config} if name == "merges" else {"model": config}
    with pytest.raises(InputError, match=message):
        harness.fit(**given, backend="emcee")


@pytest.mark.parametrize(
    ("name", "more"),
    [("aliases", []), ("loop", []), ("lists", []), ("texts", ["--cfg", "job", "--resolve"])],
)
def test_the_command_line_refuses_it_too(tmp_path, name, more):
    text, message = BOMBS[name]
    write(tmp_path, **{name: text})
    done = cli("--config-dir", tmp_path, f"model={name}", "backend=none", *more, cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert message in done.stderr


FILES = {
    "wide": "prior: {coef_scale: 50}\nlevels: {a: &l [x, y], b: *l}",
    "priors/tight": "# @package model\nprior: {coef_scale: 0.5}",
    "scales": "coef_scale: 7",
}


@pytest.mark.parametrize(
    ("defaults", "scale"),
    [
        ("[_self_, boston_lpm_1]", 10),
        ("[boston_lpm_1, _self_]", 0.01),
        ("[boston_lpm_1]", 0.01),
        ("[boston_lpm_1, _self_, wide]", 50),
        ("[_self_, wide, /model/boston_lpm_1@_here_]", 10),
        ("[boston_lpm_1, _self_, {priors: tight}, {optional priors/more: absent}]", 0.5),
        ("[boston_lpm_1, _self_, scales@prior]", 7),
        ("[hmda_states, _self_, {/sd_prior@model: uniform}]", 0.01),
    ],
)
def test_python_composes_defaults_as_hydra_does(tmp_path, defaults, scale):
    own = f"defaults: {defaults}\nname: mine\nprior: {{coef_scale: 0.01}}\n"
    path = write(tmp_path, **FILES, mine=own + "note: ${model.prior.coef_scale} and ${seed}")
    with initialize_config_dir(str(CONF), version_base="1.3"):
        theirs = compose("config", [f"hydra.searchpath=['file://{tmp_path}']", "model=mine"])
        ours = loading.load(path)
    assert ours == OmegaConf.to_container(theirs.model, resolve=True) | {"name": "mine"}
    assert ours["prior"]["coef_scale"] == scale


def test_a_models_file_may_be_anywhere(tmp_path):
    (tmp_path / "wide.yaml").write_text(FILES["wide"])
    (path := tmp_path / "my model (2).yml").write_text("defaults: [boston_lpm_1, wide]")
    found = loading.load(path, {"link": "log"})
    assert (found["name"], found["prior"], found["link"]) == (path.stem, {"coef_scale": 50}, "log")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"mine": "defaults: [nowhere]"}, "nowhere"),
        (
            {"mine": "# @package _global_\nseed: 3"},
            "also sets `seed`",
        ),
        ({"boston_base": "note: edited", "mine": "defaults: [boston_base]"}, "hides it"),
        ({"mine": "- a"}, "`key: value`"),
    ],
)
def test_what_python_cannot_compose_is_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        loading.load(write(tmp_path, **files))

"""What `./dev install` leaves, used without the checkout's build and libraries, and the recipe's pins."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from support.certificates import make_certificates
from support.hub import hub_variables, running_hub
from support.program import ROOT, SLIPWAY, slipway
from support.shells import completed

BUILD = SLIPWAY.parent
ENVIRONMENT = Path(re.search(r"^CMAKE_COMMAND:\w+=(.*)/bin/cmake$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1])
SHARED_FILES = {
    "bash-completion/completions/slipway",
    "doc/slipway/LICENSE",
    "fish/vendor_completions.d/slipway.fish",
    "slipway/cacert.pem",
    "zsh/site-functions/_slipway",
}


def install(prefix, environment=ENVIRONMENT, cwd=None):
    command = [ROOT / "tools" / "install.sh", environment, BUILD, prefix]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def alone(command, first="", env=None):
    """Runs with the build, its libraries and the system's certificates hidden, and no variables but `env`."""
    hidden = [path for path in [ENVIRONMENT, BUILD, Path("/etc/ssl"), Path("/etc/pki")] if path.exists()]
    script = "".join(f"mount -t tmpfs none {shlex.quote(str(path))}\n" for path in hidden) + f'{first}\nexec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh"]
    env = {"PATH": os.defpath} | {name: str(value) for name, value in (env or {}).items() if value is not None}
    return subprocess.run([*wrapper, *command], env=env, cwd="/", capture_output=True, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed by a relative name with a space, and then moved."""
    folder = tmp_path_factory.mktemp("install")
    result = install("first place", cwd=folder)
    assert result.returncode == 0, result.stderr
    assert f"as {folder}/first place/bin/slipway" in result.stdout
    return (folder / "first place").rename(folder / "prefix")


def test_the_layout_keeps_the_libraries_to_itself(prefix):
    assert files(prefix / "share") == SHARED_FILES
    assert os.listdir(prefix / "bin") == os.listdir(prefix / "lib") == ["slipway"]
    assert all(path.stat().st_mode & 0o4 and not path.is_symlink() for path in prefix.rglob("*"))


def test_libraries_are_sought_neither_in_the_checkout_nor_in_the_working_folder(prefix):
    def searched(program):
        log = subprocess.run([program, "--version"], env={"LD_DEBUG": "libs"}, capture_output=True, text=True).stderr
        return re.findall(r"trying file=(.*)", log)

    assert all(path.startswith("/") for path in searched(SLIPWAY))
    tried = searched(prefix / "bin" / "slipway")
    assert any("libonnxruntime" in path for path in tried)
    assert [path for path in tried if not path.startswith((str(prefix), "/lib", "/usr/lib"))] == []


def test_it_runs_without_the_checkout_also_through_a_link(prefix, tmp_path):
    (tmp_path / "link").symlink_to(prefix / "bin" / "slipway")
    assert alone([tmp_path / "link", "--version"]).stdout == slipway("--version").stdout
    assert "shared libraries" in alone([shutil.copy(SLIPWAY, tmp_path), "--version"]).stderr


def test_it_trusts_the_systems_authorities_or_else_its_own(prefix, tmp_path):
    authority, certificate = make_certificates(tmp_path)
    copy = Path(shutil.copytree(prefix, tmp_path / "copy", copy_function=os.link))
    bundle = copy / "share" / "slipway" / "cacert.pem"
    assert bundle.read_text().count("BEGIN CERTIFICATE") > 100
    with running_hub(certificate) as hub:
        hub.publish("org/model", {"config.json": b"{}"})

        def pull(cache, first=""):
            command = [copy / "bin" / "slipway", "pull", "org/model", "--include", "*.json"]
            return alone(command, first, hub_variables(hub, tmp_path / cache))

        assert "SSL_CERT_FILE" in pull("refused").stderr
        assert pull("system", f"cp {authority} /etc/ssl/cert.pem").returncode == 0
        bundle.unlink()
        shutil.copy(authority, bundle)
        assert (Path(pull("own").stdout.strip()) / "config.json").read_text() == "{}"


def test_a_second_install_replaces_the_first_whole_or_not_at_all(prefix, tmp_path):
    for name in ["bin/slipway", "bin/other", "lib/slipway/libold.so.1"]:
        (tmp_path / "old" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "old" / name).write_text("old")
    before = files(tmp_path / "old")
    # No library comes from this environment, so the gathered program cannot start.
    (tmp_path / "broken").mkdir()
    for name in ["bin", "ssl"]:
        (tmp_path / "broken" / name).symlink_to(ENVIRONMENT / name)
    failed = install(tmp_path / "old", tmp_path / "broken")
    assert (failed.returncode, failed.stderr.count("could not install into")) == (3, 1)
    assert files(tmp_path / "old") == before
    assert (tmp_path / "old/bin/slipway").read_text() == "old"

    assert install(tmp_path / "old").returncode == 0
    assert files(tmp_path / "old") == files(prefix) | {"bin/other"}
    assert subprocess.check_output([tmp_path / "old/bin/slipway", "--version"]).startswith(b"slipway ")


TYPED = {
    "slipway conv": "slipway convert",
    "slipway convert --max-sh": "slipway convert --max-shard-size",
    "slipway convert --to gguf:q5": "slipway convert --to gguf:q5_k_m",
    "slipway convert --to=onnx:f1": "slipway convert --to=onnx:f16",
    "slipway convert --to onnx:int4 my": "slipway convert --to onnx:int4 'my model.gguf'",
    "slipway eval 'my model.gguf' --text=hel": "slipway eval 'my model.gguf' --text=held-out.txt",
    "slipway key rev": "slipway key revoke",
    "slipway serve --port hel": "slipway serve --port hel",
}
SET_UP = {
    ("bash", "installed"): "source {share}/bash-completion/completions/slipway",
    ("bash", "printed"): 'eval "$(slipway completions bash)"',
    ("zsh", "installed"): "fpath+=({share}/zsh/site-functions); autoload compinit; compinit -u -D",
    ("zsh", "printed"): 'autoload compinit; compinit -u -D; eval "$(slipway completions zsh)"',
    ("fish", "installed"): "set --append fish_complete_path {share}/fish/vendor_completions.d",
    ("fish", "printed"): "slipway completions fish | source",
}


@pytest.mark.parametrize(("shell", "route"), SET_UP)
def test_tab_completes_commands_flags_values_and_files(prefix, tmp_path, shell, route):
    for name in ["my model.gguf", "held-out.txt"]:
        (tmp_path / name).touch()
    set_up = SET_UP[shell, route].format(share=prefix / "share")
    lines = completed(shell, set_up, list(TYPED), tmp_path, {"PATH": f"{prefix}/bin:{os.defpath}"})
    assert lines == [shlex.split(line) for line in TYPED.values()]


def test_another_shell_is_refused():
    assert "bash, zsh or fish" in slipway("completions", "tcsh", status=2).stderr


def test_the_recipe_has_the_programs_version_and_the_tested_libraries():
    def read(name):
        return yaml.safe_load((ROOT / name).read_text())

    recipe, variants = read("recipe/recipe.yaml"), read("recipe/variants.yaml")
    assert slipway("--version").stdout == f"slipway {recipe['package']['version']}\n"
    pins = {"=".join(spec.replace(".*", "").split()) for spec in recipe["requirements"]["host"]}
    pins |= {f"gxx={variants['cxx_compiler_version'][0]}", f"sysroot_linux-64={variants['c_stdlib_version'][0]}"}
    tools = ("ccache=", "cmake=", "gtest=", "ninja=")
    assert pins == {spec for spec in read("environment.yml")["dependencies"] if not spec.startswith(tools)}

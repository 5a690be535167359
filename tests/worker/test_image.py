"""The image's own scripts, on a root of the test's making. No image is built."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from provingfleet.sandbox.tools import ensure_tools
from tests.support.real_worker import SOURCE, sample

IMAGE = SOURCE / "image"
STAND_INS = Path(__file__).parent / "stand_ins"
MAINNET = "curio version 1.28.1+mainnet+git_ae625a5_2026-08-21T15:21:45+04:00"


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


class Image:
    def __init__(self, directory):
        self.root, self.programs, self.tools = (directory / n for n in ("root", "given", "tools"))
        shutil.copytree(STAND_INS, self.programs)
        self.curio_says(MAINNET)
        # The check only looks these up, and a developer's machine need not have them.
        for name in ("aria2c", "psql", "rsync", "sshd", "tmux"):
            script(self.tools / name, "exit 1")
        for found in Path("/usr/bin").iterdir():
            if not (self.tools / found.name).exists():
                (self.tools / found.name).symlink_to(found)
        script(self.root / "opt/provingfleet/c1.json", sample(1000, 1))

    def curio_says(self, version):
        answer = f"[[ $1 == --version ]] && echo '{version}' && exit"
        script(self.programs / "curio", f'{answer}\nexec "{STAND_INS}/curio" "$@"')

    def link_a_missing_library(self, program):
        """A copy of `true` that asks for its libc by another name needs no compiler."""
        real = Path(shutil.which("true")).read_bytes()
        (self.programs / program).write_bytes(real.replace(b"libc.so.6", b"libx.so.1"))

    def build(self, **arguments):
        steps = 'bash "$0/install-programs.sh" "$1" && bash "$0/self-check.sh" /stubs'
        env = {"PATH": str(self.tools), "PROVINGFLEET_WORKER_ROOT": str(self.root)}
        env |= {"CURIO_VERSION": "v1.28.1"} | arguments
        command = ["bash", "-c", steps, IMAGE, self.programs]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def faults(self, **arguments):
        done = self.build(**arguments)
        assert done.returncode == 1
        return done.stderr


@pytest.fixture
def image(tmp_path):
    return Image(tmp_path)


@pytest.mark.parametrize(
    ("says", "version", "network"),
    [
        (MAINNET, "v1.28.1", ""),
        (MAINNET, "1.28.1", "mainnet"),
        (MAINNET, MAINNET.split()[-1], ""),
        ("curio version 1.28.0-rc1+calibnet+git_ae625a5", "v1.28.0-rc1", "calibnet"),
        ("a warning\ncurio version 1.28.1+calibnet", "v1.28.1", "calibration"),
    ],
)
def test_the_right_programs_pass(image, says, version, network):
    image.curio_says(says)
    done = image.build(CURIO_VERSION=version, CURIO_NETWORK=network)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.endswith("self-check: passed\n")


def test_the_installed_worker_finds_its_own_files(image):
    (image.programs / "cuzk").chmod(0o644)
    assert image.build().returncode == 0
    worker = image.root / "usr/local/bin/provingfleet-worker"
    env = {"PATH": "/usr/bin:/bin", "PROVINGFLEET_WORKER_ROOT": str(image.root)}
    said = subprocess.run([worker], env=env, capture_output=True, text=True).stderr
    assert said.startswith("usage: provingfleet-worker")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"CURIO_VERSION": ""}, "set CURIO_VERSION"),
        ({"CURIO_VERSION": "v1.28"}, "curio is 1.28.1, but CURIO_VERSION is v1.28."),
        ({"CURIO_VERSION": "v1.28.10"}, "curio is 1.28.1, but"),
        ({"CURIO_VERSION": "v1.28.1-rc1"}, "curio is 1.28.1, but"),
        ({"CURIO_VERSION": "*"}, "curio is 1.28.1, but"),
        ({"CURIO_NETWORK": "calibnet"}, "built for mainnet, but CURIO_NETWORK is calibnet"),
    ],
)
def test_another_version_or_network_fails(image, arguments, advice):
    assert advice in image.faults(**arguments)


def test_another_program_under_the_name_of_curio_fails(image):
    image.curio_says("sptool version 1.28.1+mainnet")
    assert "names no version" in image.faults()


@pytest.mark.parametrize("program", ["curio", "cuzk", "cuzk-bench"])
def test_a_program_that_is_missing_or_does_not_load_fails(image, program):
    image.link_a_missing_library(program)
    assert f"{program} needs libx.so.1, which the image lacks" in image.faults()
    script(image.programs / program, "echo 'Illegal instruction' >&2; exit 132")
    assert f"{program} does not run: --help ended with status 132: Illegal" in image.faults()
    (image.programs / program).unlink()
    assert re.search(f"{program} is missing.*--build-context programs=", image.faults())


def test_an_image_for_mode_cuzk_needs_no_curio_and_no_version(image):
    (image.programs / "curio").unlink()
    done = image.build(CURIO_VERSION="")
    assert (done.returncode, done.stderr) == (0, "")
    assert "serves only worker.mode Cuzk" in done.stdout
    assert (image.root / "opt/provingfleet/lib/backend/parameters.list").exists()


def test_the_check_borrows_the_drivers_library(image):
    script(image.programs / "cuzk", "[[ $LD_LIBRARY_PATH == /stubs:/usr/local/cuda/lib64 ]]")
    assert image.build(LD_LIBRARY_PATH="/usr/local/cuda/lib64").returncode == 0


def test_every_fault_of_the_system_is_named_at_once(image):
    (image.tools / "aria2c").unlink()
    script(image.root / "etc/ssh/ssh_host_ed25519_key", "")
    (image.root / "opt/provingfleet/c1.json").write_text("")
    said = image.faults()
    assert "ssh_host_ed25519_key, which every rental would share" in said
    assert "BENCHMARK_INPUT" in said
    assert "aria2c is not installed" in said


def test_a_web_page_in_place_of_the_benchmarks_input_fails(image):
    (image.root / "opt/provingfleet/c1.json").write_text("<html>Sign in</html>")
    assert "BENCHMARK_INPUT" in image.faults()


def test_a_perl_without_its_modules_fails(image, tmp_path):
    """Ubuntu's images come with perl-base, which has the program alone."""
    script(tmp_path / "modules/Digest/SHA.pm", "die")
    assert "package perl" in image.faults(PERL5LIB=str(tmp_path / "modules"))


def test_the_dockerfile_runs_these_scripts_and_takes_every_argument():
    text = (SOURCE / "Dockerfile").read_text()
    steps = re.findall(r"bash \S*/image/(\S+)", text)
    assert steps == ["install-system.sh", "install-programs.sh", "self-check.sh"]
    manual = (SOURCE.parents[1] / "docs/getting-started/worker-image.md").read_text()
    arguments = set(re.findall(r"^ARG (\w+)", text, re.MULTILINE))
    assert arguments >= {"CURIO_VERSION", "CUDA_VERSION", "GO_VERSION", "RUST_VERSION"}
    assert [name for name in arguments if f"`{name}`" not in manual] == []
    assert "ARG CUDA_VERSION=12.8." in text


def test_the_scripts_pass_shellcheck():
    command = [ensure_tools("shellcheck")["shellcheck"], *sorted(IMAGE.iterdir())]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")

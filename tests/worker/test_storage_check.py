"""One check of the storage, by the script's own functions. It must pass only where Curio would."""

import asyncio
import shutil
from asyncio.subprocess import PIPE

import pytest

from provingfleet.sandbox.processes import LOOPBACK, free_port
from tests.support.real_worker import SOURCE
from tests.support.worker_cluster import STORAGE_SECRET, StorageNode

CLOSED = free_port()
BEHIND_THE_PROXY = f"http://store.example.test:{CLOSED}/remote"
CHECK = """
set -u
for name in config database proxy storage; do source "$0/lib/$name.sh"; done
config[layers]=''
check_access start
"""


@pytest.fixture
def check(tmp_path):
    def tool(name, text):
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)

    async def run(url, tools=(), **env):
        rows = f"secret base {STORAGE_SECRET}\npath a {url}"
        tool("psql", f'printf %s "$PGPASSWORD" >"$RUN/password"; echo "{rows}"')
        # Every name is loopback, so that none is looked up.
        tool("curl", f'exec {shutil.which("curl")} "$@" --resolve "*:{CLOSED}:{LOOPBACK}"')
        for name, text in dict(tools).items():
            tool(name, text)
        env |= {"PATH": f"{tmp_path}:/usr/bin:/bin", "RUN": str(tmp_path)}
        process = await asyncio.create_subprocess_exec(
            "bash", "-c", CHECK, SOURCE, env=env, stdout=PIPE
        )
        return (await process.communicate())[0].decode().strip()

    return run


@pytest.fixture
async def proxy():
    async with StorageNode("a") as node:
        yield f"{LOOPBACK}:{node.port}"


@pytest.mark.parametrize(
    ("no_proxy", "proxied"),
    [
        ("", True),
        ("other.test, example.test:1, .store.example.test, other example.test", True),
        ("*", False),
        ("other.test,*", False),
        ("*.example.test", False),
        (".example.test\n", False),
        ("other.test,\n EXAMPLE.test", False),
        (f"store.example.test:{CLOSED}", False),
    ],
    ids=range(8),
)
async def test_no_proxy_means_what_it_means_to_curio(check, proxy, no_proxy, proxied):
    said = await check(BEHIND_THE_PROXY, HTTP_PROXY=f"http://{proxy}", NO_PROXY=no_proxy)
    assert said == (
        "ok" if proxied else f"storage does not answer at {BEHIND_THE_PROXY} (no reply)"
    )


@pytest.mark.parametrize("form", ["{}", "http://{}/", "http://me:p%5Es$'w@{}"])
async def test_a_proxy_that_curio_can_read_is_used(check, proxy, form):
    assert await check(BEHIND_THE_PROXY, HTTP_PROXY=form.format(proxy)) == "ok"


@pytest.mark.parametrize("form", ["http://{}\n", "http://me:hid^den@{}", "http://me:hid%zz@{}"])
async def test_a_proxy_that_curio_cannot_read_is_no_route(check, proxy, form):
    said = await check(BEHIND_THE_PROXY, HTTP_PROXY=form.format(proxy))
    assert "Curio cannot read HTTP_PROXY" in said and "hid" not in said


async def test_loopback_needs_no_proxy(check):
    async with StorageNode("a") as node:
        assert await check(node.url, HTTP_PROXY="unreadable \n") == "ok"


@pytest.mark.parametrize("killed", ["sed", "sort", "grep"])
async def test_a_check_that_loses_a_process_does_not_pass(check, killed):
    assert await check(BEHIND_THE_PROXY, {killed: "kill -KILL $$"}) != "ok"


@pytest.mark.parametrize("password", ["-n", "from-a-file\n", """a "b' $c\\"""])
async def test_the_password_is_tried_as_curio_gets_it(check, tmp_path, password):
    await check(BEHIND_THE_PROXY, CURIO_DB_PASSWORD=password)
    assert (tmp_path / "password").read_text() == password

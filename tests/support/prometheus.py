"""A real Prometheus that scrapes running processes and evaluates the chart's rules and panels."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from provingfleet.sandbox.processes import LOOPBACK, Child, free_port, listening
from provingfleet.sandbox.tools import ensure_tools
from tests.support.waiting import eventually

FILES = Path(__file__).parents[2] / "helm/provingfleet/files"
_NAMESPACE = "scraped"


@dataclass(frozen=True)
class Findings:
    empty_panels: set[str]
    """Titles of the panels with a query that gave no series."""
    alerts: set[str]
    """Pending or firing."""


def rule_files(gateway: bool) -> list[Path]:
    return [FILES / "rules.yaml", *([FILES / "gateway-rules.yaml"] if gateway else [])]


def rules(gateway: bool = True) -> list[dict]:
    files = (yaml.safe_load(each.read_text()) for each in rule_files(gateway))
    groups = [group for each in files for group in each["groups"]]
    return [rule for group in groups for rule in group["rules"]]


def panel_queries(gateway: bool) -> list[tuple[str, str]]:
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    return [
        (panel["title"], target["expr"].replace("$namespace", _NAMESPACE).replace("$fleet", ".+"))
        for panel in panels
        for target in panel["targets"]
        if gateway or "provingfleet_gateway_" not in target["expr"]
    ]


async def check_monitoring(
    targets: Sequence[str], directory: Path, *, gateway: bool = False
) -> Findings:
    """Scrape `targets` (`host:port` of each operator replica, and of the advisor).

    With `gateway`, one of them is the gateway, and its rules and panels count too.

    Fails unless each is up, each rule and panel query evaluates, and each metric that they name is
    exported. A metric with no sample yet counts as exported; its panel is in `empty_panels`.
    """
    program = (await asyncio.to_thread(ensure_tools, "prometheus"))["prometheus"]
    port, config = free_port(), directory / "prometheus.yaml"
    scraped = {"targets": list(targets), "labels": {"namespace": _NAMESPACE}}
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": list(map(str, rule_files(gateway))),
        "scrape_configs": [{"job_name": "provingfleet", "static_configs": [scraped]}],
    }
    config.write_text(yaml.safe_dump(settings))
    command = [
        program,
        f"--config.file={config}",
        f"--storage.tsdb.path={directory / 'prometheus'}",
        f"--web.listen-address={LOOPBACK}:{port}",
    ]
    with Child(command, directory / "prometheus.log") as child:
        await asyncio.to_thread(child.wait_until, lambda: listening(port))
        url = f"http://{LOOPBACK}:{port}/api/v1"
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=30) as client:
            return await _inspect(client, len(targets), gateway)


async def _inspect(client: httpx.AsyncClient, targets: int, gateway: bool) -> Findings:
    async def ask(path, **params):
        reply = await client.get(path, params=params)
        assert reply.is_success, f"{params}: {reply.text}"
        return reply.json()["data"]

    async def query(expr):
        return (await ask("query", query=expr))["result"]

    async def scraped_thrice():  # A rate needs two samples, and the rules a turn after them.
        return len(await query("sum_over_time(up[5m]) >= 3")) == targets

    await eventually(scraped_thrice, "every target to be scraped", interval=0.25)

    exported = {*await ask("metadata"), *await ask("label/__name__/values")}
    expressions = [rule["expr"] for rule in rules(gateway)] + [
        expr for _, expr in panel_queries(gateway)
    ]
    named = set(re.findall(r"provingfleet_\w+", " ".join(expressions)))
    assert named <= exported, f"not exported: {sorted(named - exported)}"

    evaluated = [rule for group in (await ask("rules"))["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in evaluated} == {
        rule["alert"]: "ok" for rule in rules(gateway)
    }
    return Findings(
        empty_panels={title for title, expr in panel_queries(gateway) if not await query(expr)},
        alerts={rule["alert"] for rule in rules(gateway) if await query(rule["expr"])},
    )

"""What is exported of a fleet in trouble, and what the chart makes of the rules."""

import json
import re

import yaml

from provingfleet.sandbox.chart import CHART
from tests.support.prometheus import FILES, rules


def test_gauges_follow_the_status_and_leave_out_what_is_unknown(troubled):
    def value(name, **labels):
        return troubled.get_sample_value(f"provingfleet_{name}", labels)

    assert value("demand_queued_tasks", fleet="dead") == 59
    assert value("demand_state", fleet="dead", state="WorkersDead") == 1
    assert value("fleet_dollars_per_hour", fleet="dead") == 5000
    assert value("fleet_condition", fleet="dead", condition="Stalled") == 1
    assert value("fleet_instances", fleet="dead", phase="Offline") == 1
    assert value("fleet_instances", fleet="blind", phase="Offline") == 0
    assert (value("orphaned_instances"), value("untracked_dollars_per_hour")) == (1, 0.5)
    assert value("demand_queued_tasks", fleet="blind") is None
    assert value("demand_dropped_sectors", fleet="dead") == 2
    assert value("demand_dropped_sectors", fleet="blind") is None
    assert value("vast_listing_age_seconds") is None


def test_the_chart_ships_the_rules_for_its_own_namespace(control_plane):
    def render(values):
        command = ("template", "provingfleet", CHART, "--namespace", "home", "--values", "-")
        text = control_plane.helm(*command, stdin=json.dumps({"monitoring": values})).stdout
        return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text) if o}

    parts = {name: {"enabled": True} for name in ("serviceMonitor", "rules", "dashboard")}
    objects, plain = render(parts | {"labels": {"release": "prometheus"}}), render({})
    added = {kind: objects[kind, name] for kind, name in objects.keys() - plain.keys()}
    assert added.keys() == {"ServiceMonitor", "PrometheusRule", "ConfigMap"}
    assert {each["metadata"]["labels"]["release"] for each in added.values()} == {"prometheus"}

    monitor = objects["ServiceMonitor", "provingfleet"]["spec"]
    service = objects["Service", "provingfleet"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] in {port["name"] for port in service["spec"]["ports"]}
    groups = added["PrometheusRule"]["spec"]["groups"]
    rendered = [rule for group in groups for rule in group["rules"]]
    assert [rule["annotations"] for rule in rendered] == [r["annotations"] for r in rules()]
    for rule in rendered:
        assert rule["annotations"]["runbook"]
        assert not re.search(r'provingfleet_\w+\b(?!\{namespace="home")', rule["expr"])
    shipped = json.loads(added["ConfigMap"]["data"]["provingfleet.json"])
    assert shipped == json.loads((FILES / "dashboard.json").read_text())

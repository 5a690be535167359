import json

import pytest

from provingfleet.sandbox.chart import CHART


@pytest.fixture
def render(control_plane):
    def with_values(values):
        arguments = ("template", "provingfleet", CHART, "-n", "provingfleet-system", "-f", "-")
        values = json.dumps({"crds": {"install": False}} | values)
        return control_plane.helm(*arguments, stdin=values, check=False)

    return with_values

import pytest
from typer.testing import CliRunner

from provingfleet.cli.main import app
from provingfleet.runtime.settings import Settings


@pytest.fixture(autouse=True)
def least_environment(monkeypatch):
    monkeypatch.setenv("VAST_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("VAST_API_KEY", "key")
    monkeypatch.setattr("provingfleet.runtime.process.configure_logging", lambda _: None)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("PROVINGFLEET_POLL_INTERVAL", "15 minutes", "such as 90s"),
        ("PROVINGFLEET_POLL_INTERVAL", "0", "at least 50ms"),
        ("PROVINGFLEET_INSTALLATION", "My/Fleet", "lower-case"),
        ("PROVINGFLEET_HTTP_PORT", "70000", "65535"),
        ("PROVINGFLEET_LOG_FORMAT", "xml", "'text' or 'json'"),
        ("PROVINGFLEET_REAP_UNTRACKED", "maybe", "boolean"),
        ("PROVINGFLEET_ALERT_WEBHOOK_URL", "hooks/s3cret", "URL"),
        ("VAST_URL", "console", "https?://"),
        ("VAST_API_KEY", "", "a vast.ai API key"),
        ("KUBECONFIG", "/nonexistent", "kubectl accepts"),
    ],
)
def test_a_bad_variable_is_named_with_its_fix(name, value, advice):
    result = CliRunner().invoke(app, ["run"], env={name: value})
    assert isinstance(result.exception, SystemExit)
    assert result.exit_code == 1
    assert name in result.output
    assert advice in result.output
    assert "s3cret" not in result.output


def test_a_bare_process_opens_no_port_and_is_named_after_its_namespace(monkeypatch):
    monkeypatch.setenv("PROVINGFLEET_INSTALLATION", "")
    assert Settings().served_http_port is None
    assert Settings().options("proving").installation == "proving"

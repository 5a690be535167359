"""`Model.but` refuses an unknown field, and a value of the wrong type."""

import pytest
from pydantic import ValidationError

from provingfleet.api.instance import InstanceStatus, Phase


def test_a_misspelt_field_is_named():
    with pytest.raises(TypeError, match="InstanceStatus has no field phaze"):
        InstanceStatus().but(phaze="Ready")


@pytest.mark.parametrize(
    "change",
    [{"phase": "Redy"}, {"phase": None}, {"drift": "Old"}, {"vast_id": "x"}, {"alerts": [1]}],
)
def test_a_wrong_value_is_refused(change):
    with pytest.raises(ValidationError):
        InstanceStatus().but(**change)


def test_a_right_value_gets_its_type_and_the_original_stays():
    status = InstanceStatus()
    assert status.but(phase="Ready").phase is Phase.READY
    assert status.phase is Phase.PENDING

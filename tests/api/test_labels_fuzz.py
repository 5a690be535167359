"""A label decides whether a rental is ours, and anyone with the account's key can write one."""

from hypothesis import example, given
from hypothesis import strategies as st

from provingfleet.api.base import NAME_PATTERN
from provingfleet.clients.vast import parse_rental
from provingfleet.policy.instance.labels import Label, own_label, parse_label

VAST_LABEL_LENGTH = 256

names = st.from_regex(NAME_PATTERN, fullmatch=True).filter(lambda name: len(name) <= 63)
labels = st.builds(Label, names, names, names)
pieces = st.sampled_from(["provingfleet", "Provingfleet", "", "a" * 64, "a\n", "..", "-a", "A"])
near_labels = st.builds(
    lambda first, rest: "/".join([first, *rest]),
    st.just("provingfleet") | pieces,
    st.lists(names | pieces | st.text(max_size=4), min_size=2, max_size=4),
)


@given(labels)
@example(Label("a" * 63, "b" * 63, "c" * 63))
def test_any_label_of_ours_fits_vast_ai_and_comes_back_from_a_listing(label):
    assert len(str(label)) <= VAST_LABEL_LENGTH
    listed = parse_rental({"id": 1, "label": str(label)})
    assert own_label(listed.label, label.installation) == label


@given(labels, names)
def test_another_installations_label_is_not_ours(label, more):
    for other in (label.installation + more, more + label.installation):
        assert own_label(str(label), other) is None


@given(near_labels | st.text())
@example("provingfleet/a/b/c\n")
@example("provingfleet/a/b/c/")
@example("provingfleet/a/b/" + "c" * 64)
@example("provingfleet/a/b/" + "c/" * 10**5)
def test_any_text_is_no_label_or_exactly_one_that_we_could_have_written(text):
    if label := parse_label(text):
        assert str(label) == text
        for name in (label.installation, label.fleet, label.instance):
            assert 1 <= len(name) <= 63
            assert set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789-.")
            assert name[0].isalnum() and name[-1].isalnum()

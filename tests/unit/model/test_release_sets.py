from hypothesis import given
from hypothesis import strategies as st

from blackwell_cts.model.checks.release_sets import NO_RELEASES, ReleaseSet

NUMBERS = st.builds(lambda *parts: sum(parts), *(st.sampled_from([0, 1 << bit]) for bit in (0, 9, 10, 13, 14, 18, 23)))


@given(st.lists(NUMBERS, max_size=12), st.lists(st.tuples(st.integers(0), st.integers(0)), max_size=30), NUMBERS)
def test_unions_hold_what_pythons_sets_do_and_change_no_earlier_set(numbers, unions, other):
    made = [(NO_RELEASES, set()), *((ReleaseSet.of(number), {number}) for number in numbers)]
    for pair in unions:
        (first, in_first), (second, in_second) = (made[index % len(made)] for index in pair)
        made.append((first | second, in_first | in_second))

    for releases, expected in made:
        assert bool(releases) == bool(expected)
        assert {number for number in (*numbers, other) if number in releases} == expected

from hypothesis import given, strategies as st

from isaforge.fit.search.bisection import newest_passing


@given(st.lists(st.integers(1, 9), min_size=1, max_size=40), st.data())
def test_where_needs_only_rose_the_newest_that_runs_is_found_in_few_tries(patches, data):
    versions = [
        f"1.{minor}.{patch}" for minor, count in enumerate(patches) for patch in range(count)
    ]
    versions.reverse()
    first = data.draw(st.integers(0, len(versions)))
    guess = data.draw(st.none() | st.sampled_from(versions))
    tried = set()
    found = newest_passing(versions, lambda index: tried.add(index) or index >= first, guess)
    assert found == (first if first < len(versions) else None)
    assert len(tried) <= 2 * len(versions).bit_length() + 4


def test_old_releases_that_fail_do_not_hide_a_recent_one_that_runs():
    versions = [f"1.{minor}" for minor in reversed(range(30))]
    assert newest_passing(versions, lambda index: index in (2, 3)) == 2

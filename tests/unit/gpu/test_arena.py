import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from blackwell_cts.gpu.arena import ALIGNMENT, CHUNK, MAPPED_AFTER, Arena

SIZES = st.integers(0, 5000) | st.integers(0, 2 * CHUNK) | st.integers(CHUNK // 2 - 2 * MAPPED_AFTER, CHUNK // 2)


@settings(derandomize=True, deadline=None)
@given(st.lists(SIZES, max_size=20))
def test_buffers_and_their_guards_are_aligned_apart_and_within_mapped_memory(sizes):
    chunks = [range(256, 256 + CHUNK)]

    def allocate(size):
        start = (len(chunks) << 40) + 256
        chunks.append(range(start, start + size))
        return start

    arena = Arena(256, allocate)
    placements = [arena.place(size) for size in sizes]

    spans = sorted((each.guards[0][0], each.guards[1][1]) for each in placements)
    assert all(end <= start for (_, end), (start, _) in itertools.pairwise(spans))
    assert arena.grown == (len(chunks) > 1)
    for each in placements:
        assert each.address % ALIGNMENT == 0
        first, last = each.guards[0][0], each.address + each.size + MAPPED_AFTER - 1
        assert any(first in chunk and last in chunk for chunk in chunks)

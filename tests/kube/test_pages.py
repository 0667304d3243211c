import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdbctl.kube.decoding import pages
from pdbctl.kube.transport.errors import UnreadableError

pytestmark = pytest.mark.anyio

TEXT = st.text('{}[]":,\\ a\u00e9')
VALUES = st.recursive(
    TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6
)


class Body:
    def __init__(self, data):
        self.data = data

    async def read(self, _):
        chunk, self.data = self.data[:3], self.data[3:]
        return chunk

    def at_eof(self):
        return not self.data


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "BLOCK", 5)
        yield


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.dictionaries(TEXT, VALUES, max_size=3), max_size=3), st.booleans())
async def test_a_page_splits_into_its_items_wherever_the_chunks_end(items, sorted_keys):
    page = {"kind": "List", "metadata": {"continue": "{"}, "items": items}
    text, taken = json.dumps(page, sort_keys=sorted_keys, indent=sorted_keys or None), []
    metadata = await pages.read(Body(text.encode()), lambda raw: taken.append(json.loads(raw)))
    assert (taken, metadata.next_page) == (items, "{")


async def test_items_are_taken_before_the_page_has_arrived_and_a_cut_page_is_an_error():
    body, left = Body(b'{"metadata":{},"items":[{"a":1},{"padding":"xxxxxxxxxxxx"}'), []
    with pytest.raises(UnreadableError):
        await pages.read(body, lambda _: left.append(len(body.data)))
    assert left[0] > 0

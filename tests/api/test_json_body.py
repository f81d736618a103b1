"""JSON that is read as it arrives."""

import asyncio
import base64
import json

from hypothesis import given
from hypothesis import strategies as st

from service.api.json_body import read_json
from service.api.requests import EnrollBody


@given(
    st.lists(st.binary(min_size=1, max_size=40), max_size=3), st.text(max_size=255), st.integers(1, 5000), st.booleans()
)
def test_json_reads_the_same_wherever_its_chunks_end(seeds, user_id, chunk_size, ascii_only):
    photos = [seed * 200 for seed in seeds]
    fields = {"images": [base64.encodebytes(photo).decode() for photo in photos], "user_id": user_id}
    # PHP escapes every "/", and .NET every "+".
    text = json.dumps(fields, ensure_ascii=ascii_only).replace("/", r"\/").replace("+", r"\u002B").encode()

    async def iterate_chunks():
        for start in range(0, len(text), chunk_size):
            yield text[start : start + chunk_size]

    read = asyncio.run(read_json(iterate_chunks(), EnrollBody))
    assert ([image.data for image in read["images"]], read["user_id"]) == (photos, user_id)

import pytest

from tapelab.errors import InputError
from tapelab.models import ModelCard


class Card(ModelCard):
    window: int


def test_a_card_is_read_as_written():
    assert Card.from_bytes(Card(window=3).to_bytes()) == Card(format=1, window=3)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b'{"format": 2}', "newer tapelab"),
        (b'{"format": 1}', "window"),
        (b'{"window": 1}', "format"),
        (b"{", "damaged"),
    ],
)
def test_a_card_that_cannot_be_read_says_why(saved, cause):
    with pytest.raises(InputError, match=cause):
        Card.from_bytes(saved)

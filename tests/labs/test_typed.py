import pytest

import workbench
from workbench import InputError
from workbench.labs import settings


@pytest.mark.parametrize(
    "text", ["0.5,1,2", "0.5, 1, 2", "0.5 1\t2", "[0.5; 1; 2]", "0.5\n1\r\n2\n", "5e-1, 1,\n2"]
)
def test_every_usual_spelling_gives_the_same_numbers(text):
    assert settings.parse_numbers("x", text) == [0.5, 1, 2]


@pytest.mark.parametrize("text", ["0,5 0,3", "1,200 900", "0,5;-0,3", "0,5\r\n1\r\n0,25\r\n"])
@pytest.mark.parametrize(
    ("lab", "setting"),
    [("spr", "weights0"), ("ndis", "mean0"), ("training-account", "coefficients")],
)
def test_a_comma_inside_a_number_is_never_taken_for_a_separator(lab, setting, text):
    with pytest.raises(InputError, match=f"{setting} mixes commas"):
        workbench.run(lab, **{setting: text})


@pytest.mark.parametrize(
    "text", ['a,"b, c",d', 'a, "b, c", d,', '\na\r\n\n"b, c"\n d ', "a\nb, c\nd"]
)
def test_every_usual_spelling_gives_the_same_names(text):
    assert settings.parse_names(text, known={"a", "b, c", "d"}) == ["a", "b, c", "d"]

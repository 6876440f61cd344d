import pytest
from playwright.sync_api import expect

from tests.browser import driver
from workbench import labs
from workbench.labs import Result
from workbench.views import sliders


@pytest.mark.parametrize("name", labs.available())
def test_presets_a_change_and_the_link(name, server, visit):
    lab, visitor = labs.find(name), visit()
    page = visitor.page
    visitor.open(f"{server.url}/{name}")
    values = page.locator(".answer .wb-values")

    setting = driver.main_control(lab)
    stops = sliders.stops(lab.settings()[setting])
    at = sliders.nearest(stops, getattr(lab(), setting))
    value, before = stops[at + 3 if at + 3 < len(stops) else at - 3], values.text_content()
    visitor.type(setting, str(value))
    expect(values).not_to_have_text(before)
    changed = visitor.settle()
    assert changed == Result.of(lab(**{setting: value})).answer
    assert page.locator(".link .wb-code").inner_text() == page.url
    assert visitor.open(page.url) == changed

    for key, preset in list(lab.presets.items())[1:]:
        link = page.locator(".link .wb-code").inner_text()
        visitor.choose("preset", preset.title)
        expect(page.locator(".link .wb-code")).not_to_have_text(link)
        assert visitor.settle(), key
        expect(page.locator(".wb-error")).to_have_count(0)

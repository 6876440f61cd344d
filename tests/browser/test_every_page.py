import os

import pytest
from playwright.sync_api import expect

from tests.browser import driver
from workbench import labs
from workbench.labs import Result, links
from workbench.views.render import sliders

# Waiting for every preset's slow panels takes minutes more, so by default only one preset's are.
EVERY_PANEL = os.environ.get("WORKBENCH_EVERY_PANEL")


@pytest.mark.parametrize("name", labs.available())
def test_a_link_a_change_and_presets(name, server, visit):
    lab, visitor = labs.find(name), visit(width=1000, height=600)
    setting = driver.main_control(lab)
    declared = lab.settings()[setting]
    stops = sliders.stops(declared)
    moved = lab(**{setting: stops[sliders.nearest(stops, declared.default) + 3]})
    page, link = visitor.page, f"{server.url}/{name}?{links.to_query(moved)}"
    assert visitor.open(link) == Result.of(moved).answer
    assert page.locator(".link .wb-code").inner_text() == link

    values = page.locator(".answer .wb-values").text_content()
    visitor.type(setting, declared.spell(declared.default))
    visitor.wait_for_text(".answer", values, present=False)
    visitor.settle()
    assert page.url == f"{server.url}/{name}?{links.to_query(lab())}"

    for place, (key, preset) in enumerate(list(lab.presets.items())[1:]):
        visitor.choose("preset", preset.title)
        visitor.wait_for_text(".link", links.to_query(lab.configure({}, preset=key)))
        assert visitor.settle() if EVERY_PANEL or not place else visitor.answer.inner_text(), key
        expect(page.locator(".wb-error")).to_have_count(0)

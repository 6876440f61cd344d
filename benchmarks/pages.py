"""First paint and repaint of the dashboard's pages, in headless Chromium on this machine.

Name labs as arguments to time only those.
"""

import statistics
import sys
import time

from benchmarks import harness
from tests.browser import driver
from workbench import labs
from workbench.views.panels import view_of

PRESSES = 7
# From the key press until the answer has changed, these panels are not marked as updating, and
# the browser has drawn a frame. The server sends the answer after the charts that go with it.
_WATCH = """([answer, ...headings]) => {
  const text = () => answer.shadowRoot.querySelector(".wb-values").textContent
  const busy = (root) => /Updating/.test(root.textContent)
  const before = text()
  const until = (panels) => new Promise((resolve, reject) => addEventListener("keydown", (key) => {
    const look = () => {
      if (performance.now() - key.timeStamp > 30000) return reject("the page did not repaint")
      if (text() === before || panels.some(busy)) return requestAnimationFrame(look)
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - key.timeStamp)))
    }
    look()
  }, {once: true, capture: true}))
  window.repainted = Promise.all([until(headings.slice(0, 1)), until(headings)])
}"""


def repaint_seconds(visitor: driver.Visitor, lab: type[labs.Lab]) -> list[float]:
    """Return the median time to the answer with its first quick panel, and with all of them."""
    page = visitor.page
    quick = [
        panel.name
        for panel in view_of(lab).panels
        if all(lab().offers(name) and not lab.parts()[name].slow for name in panel.parts)
    ]
    headings = [page.locator(f".panel-{name} .wb-title").element_handle() for name in quick]
    roots = [heading.evaluate_handle("node => node.getRootNode()") for heading in headings]
    slider = visitor.control(driver.main_control(lab)).get_by_role("slider")
    times = []
    for _ in range(PRESSES):
        page.evaluate(_WATCH, [page.locator(".answer").element_handle(), *roots])
        slider.press("ArrowRight")
        times.append(page.evaluate("window.repainted"))
        visitor.settle()
        time.sleep(0.3)
    return [statistics.median(stage) / 1000 for stage in zip(*times, strict=True)]


def main(only: list[str]) -> None:
    names = only or labs.available()
    harness.heading(
        "Pages: first paint; repaint of the answer and first panel; of all quick panels"
    )
    with (
        driver.dashboard(*(f"--lab={name}" for name in only)) as server,
        driver.chromium() as browser,
    ):
        visitor = driver.Visitor(browser)
        visitor.open(f"{server.url}/{names[-1]}")  # the server warms this one last
        for name in names:
            start = time.perf_counter()
            visitor.page.goto(f"{server.url}/{name}")
            visitor.page.locator(".answer .wb-values").wait_for()
            painted = time.perf_counter() - start
            visitor.settle()
            first, quick = repaint_seconds(visitor, labs.find(name))
            result = f"{painted:.1f} s; {first:.2f} s; {quick:.2f} s"
            harness.row(f"`{name}`", result, "repaint under 0.5 s", first < 0.5)
        for route in () if only else ("", "sweeps"):
            start = time.perf_counter()
            visitor.page.goto(f"{server.url}/{route}")
            visitor.page.locator(".wb-answer").wait_for()
            harness.row(f"`/{route}`, first paint", f"{time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:])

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

PRESSES = 11
# From the key press until the answer has changed, no quick panel is marked as updating, and the
# browser has drawn a frame. The server sends the answer after the charts.
_WATCH = """([answer, ...headings]) => {
  const text = () => answer.shadowRoot.querySelector(".wb-values").textContent
  const busy = (root) => /Updating/.test(root.textContent)
  const before = text()
  window.repainted = new Promise((resolve, reject) => addEventListener("keydown", (event) => {
    const look = () => {
      if (performance.now() - event.timeStamp > 30000) return reject("the page did not repaint")
      if (text() === before || headings.some(busy)) return requestAnimationFrame(look)
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - event.timeStamp)))
    }
    look()
  }, {once: true, capture: true}))
}"""


def repaint_seconds(visitor: driver.Visitor, lab: type[labs.Lab]) -> float:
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
        times.append(page.evaluate("window.repainted") / 1000)
        visitor.settle()
        time.sleep(0.3)
    return statistics.median(times)


def main(names: list[str]) -> None:
    harness.heading("Pages")
    for name in names:
        with driver.dashboard("--lab", name) as server, driver.chromium() as browser:
            lab, visitor = labs.find(name), driver.Visitor(browser)
            visitor.open(f"{server.url}/{name}")  # the server is warm after this
            visitor.close()
            visitor = driver.Visitor(browser)
            start = time.perf_counter()
            visitor.page.goto(f"{server.url}/{name}")
            visitor.page.locator(".answer .wb-values").wait_for()
            answered = time.perf_counter() - start
            visitor.settle()
            whole = time.perf_counter() - start
            harness.row(f"`{name}`: first answer; whole page", f"{answered:.1f} s; {whole:.1f} s")
            median = repaint_seconds(visitor, lab)
            measure = f"`{name}`: repaint on moving `{driver.main_control(lab)}`"
            harness.row(measure, f"{median:.2f} s", "under 0.5 s", median < 0.5)


if __name__ == "__main__":
    main(sys.argv[1:] or labs.available())

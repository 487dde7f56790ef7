"""The page in headless Chromium."""

import wipid_jax
from tests.live.rig import RECORD, Bench, renamed, unbroken, until, visit
from wipid_jax.live.page import Page

MARKUP = "<img src=x onerror=\"document.title='ran'\"> &amp; 王"


def texts(browser, selector):
  script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
  return browser.execute_script(script, selector)


def shows(browser, selector, *expected):
  until(lambda: texts(browser, selector) == list(expected))


def heat_map(browser):
  return browser.execute_script("return document.getElementById('heat').toDataURL()")


def test_it_follows_a_visit_from_first_packet_to_last(browser, identifier):
  bench, log = Bench(identifier, silence_s=600), unbroken(visit(0))
  with Page(lambda: bench.tracker.view, token="a secret") as page:
    browser.get(page.url)
    shows(browser, "#person", "no signal")
    pictures = [heat_map(browser)]
    bench.send(log[: 40 * RECORD])
    shows(browser, "#person, #packets, #window", "collecting", "40", "of 100")
    pictures.append(heat_map(browser))
    bench.now += 2
    bench.send(log[40 * RECORD :], age=0.012)
    shows(browser, "#recent td:nth-child(2)", *["sim01"] * 4)
    assert texts(browser, "#person, #rate, #latency") == ["sim01", "80", "12.0"]
    candidates = [(name, f"{score:.3f}") for name, score in bench.status["candidates"]]
    assert texts(browser, ".name, .score") == [*sum(candidates, ())]
    assert len({*pictures, heat_map(browser)}) == 3

    bench.send(unbroken(visit(0), rate=1000))
    shows(browser, "#person", "refused")
    assert "1000 packets/s" in texts(browser, "#reason")[0]
    bench.wait(601)
    shows(browser, "#person, .name", "no signal")
    loaded = browser.execute_script(
      "return performance.getEntriesByType('resource').map(entry => entry.name)"
    )
    assert set(loaded) == {page.url.replace("/?", "/state?")}
    assert browser.get_log("browser") == []


def test_names_stay_text_and_leave_with_the_server(browser, identifier, tmp_path):
  renamed(identifier.gallery, MARKUP).save(tmp_path / "gallery")
  bench = Bench(identifier, tmp_path / "gallery", silence_s=600)
  bench.send(visit(0))
  with Page(lambda: bench.tracker.view, title=MARKUP) as page:
    browser.get(page.url)
    shows(browser, "#title, #person, .passes .name", MARKUP, MARKUP, MARKUP)
    assert (texts(browser, "img"), browser.title) == ([], "WiPID live")
  shows(browser, "#person", "disconnected")
  assert MARKUP not in texts(browser, "main")[0]


def test_people_are_enrolled_named_and_forgotten_on_the_page(
  browser, real_data, tmp_path
):
  walks = {
    name: [path.read_bytes() for path in sorted((real_data / folder).glob("*.dat"))]
    for name, folder in {
      MARKUP: "walk3/people/p1",
      "Bo": "walk3/people/p2",
      "Cy": "walk3/people/p3",
      None: "walk3/empty",
    }.items()
  }
  bench = Bench(None, tmp_path / "home", silence_s=600)

  def click(selector, then):
    until(lambda: browser.find_element("css selector", selector).is_displayed())
    browser.find_element("css selector", selector).click()
    until(lambda: bench.wait(0) or then(bench.tracker.view))

  def shown(logs):
    before = len(bench.decisions)
    for log in logs:
      bench.send(*(log[at : at + 20_000] for at in range(0, len(log), 20_000)), b"")
    return [decision["person"] for decision in bench.decisions[before:]]

  with Page(lambda: bench.tracker.view, ask=bench.tracker.desk.ask) as page:
    browser.get(page.url)
    bench.wait(0)
    shows(browser, "#person", "nobody enrolled")
    people = [MARKUP, "Bo", "Cy"]
    for name in people:
      until(browser.find_element("id", "name").is_displayed)
      browser.execute_script(
        "byId('name').value = arguments[0]; byId('seconds').value = 52", name
      )
      click("#enrol-person", lambda view: view.enrolling)
      bench.wait(4)
      for number, log in enumerate(walks[name][::3]):
        bench.send(log, b"", sender=str(number))
      assert bench.tracker.view.outcome.startswith(f"Enrolled {name}.")
    shows(browser, "#people bdi", *people)
    for name in people:
      names = shown(walks[name][1::3])
      assert set(names) - {None} == {name}
    assert set(shown(walks[None])) == {None}

    browser.find_element("css selector", "#people button").click()
    click("#people button", lambda view: MARKUP not in view.people)
    shows(browser, "#people bdi", "Bo", "Cy")
    assert MARKUP not in texts(browser, "main")[0] and not texts(browser, "img")
  assert wipid_jax.Gallery.open(tmp_path / "home").people == ("Bo", "Cy")

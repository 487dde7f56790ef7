"""The page in headless Chromium."""

from tests.live.rig import MARKUP, RECORD, Bench, renamed, shows, texts, unbroken, visit
from wipid_jax.live.page.server import Page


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
    shows(browser, ".name, .score", *sum(candidates, ()))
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

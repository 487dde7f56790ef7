"""Enrolling, correcting and forgetting, on the page in headless Chromium."""

import json

import pytest
from selenium.webdriver import ActionChains, Keys

import wipid_jax
from tests.capture import samples
from tests.live.rig import MARKUP, RECORD, Bench, shows, texts, unbroken, until, visit
from wipid_jax.live.page.server import Page
from wipid_jax.live.page.state import page_state
from wipid_jax.live.tracking.events import Request


def stay(person, seconds, first_recording=0):
  """A simulated person who takes a new stance every 2 s."""
  numbers = range(first_recording, first_recording + seconds // 2)
  return unbroken(*(visit(person, 200, number) for number in numbers))


class User:
  """Someone at the page of a gallery that needs no run."""

  def __init__(self, browser, path):
    self.browser, self.path = browser, path
    self.bench = Bench(None, path, silence_s=600)

  @property
  def view(self):
    return self.bench.tracker.view

  @property
  def stored(self):
    """Each enrolment's name."""
    gallery = wipid_jax.Gallery.open(self.path) if self.path.exists() else None
    return [each.name for each in gallery.enrolments] if gallery else []

  def find(self, label):
    def shown():
      buttons = self.browser.execute_script(
        "return [...document.querySelectorAll('dialog[open] button')].concat("
        "[...document.querySelectorAll('main button')]).filter(b => "
        "b.offsetParent && (b.ariaLabel ?? b.textContent) === arguments[0])",
        label,
      )
      return buttons and buttons[0]

    return until(shown)

  def tap(self, label):
    """And lets the tracker take up the request."""
    outcome = self.view.outcome
    self.find(label).click()
    until(lambda: self.bench.wait(0) or self.view.outcome is not outcome)

  def begin(self, name, seconds):
    self.find("Enrol")
    self.browser.execute_script(
      "byId('name').value = arguments[0]; byId('seconds').value = arguments[1]",
      *(name, seconds),
    )
    self.tap("Enrol")
    self.bench.wait(4)

  def enrol(self, name, person):
    self.begin(name, 28)
    self.bench.send(stay(person, 30), b"")

  def reads(self, selector, text):
    until(lambda: text in texts(self.browser, selector)[0])

  def knows_nothing_of(self, name):
    until(lambda: name not in texts(self.browser, "body")[0].split("// Polls")[0])
    return name not in json.dumps(page_state(self.view, self.bench.now))


@pytest.fixture
def user(browser, tmp_path):
  user = User(browser, tmp_path / "home")
  browser.set_window_size(1280, 800)
  with Page(lambda: user.view, ask=user.bench.tracker.page_requests.ask) as page:
    browser.get(page.url)
    user.bench.wait(0)
    yield user


def test_a_newcomer_is_led_to_names_on_real_walks(user, browser, real_data):
  def walks(folder):
    paths = sorted((real_data / "walk3" / folder).glob("*.dat"))
    return [path.read_bytes() for path in paths]

  def shown(logs):
    before = len(user.bench.decisions)
    for log in logs:
      user.bench.send(
        *(log[at : at + 20_000] for at in range(0, len(log), 20_000)), b""
      )
    return {decision["person"] for decision in user.bench.decisions[before:]} - {None}

  shows(browser, "#person", "nobody enrolled")
  people = {
    MARKUP: walks("people/p1"),
    "Bo": walks("people/p2"),
    "Cy": walks("people/p3"),
  }
  for step, (name, logs) in enumerate(people.items(), 1):
    user.reads("#guide", f"Step {step} of 3")
    user.begin(name, 52)
    user.bench.send(*logs[::3], b"")
    assert user.view.outcome.text.startswith(f"Enrolled {name} from")
    if step == 1:
      user.reads("#caveat", "Enrol a second person")
      assert not shown(logs[1:2])
  shows(browser, "#people bdi", *people)
  assert not texts(browser, "img")
  assert [shown(logs[1::3]) for logs in people.values()] == [{name} for name in people]
  assert not shown(walks("empty"))


def test_one_tap_enrols_the_last_seconds_and_can_be_undone(user, browser):
  user.enrol("Ada", 0)
  user.enrol("Bo", 1)
  before, moved = user.path.read_bytes(), stay(5, 60)  # As unlike Ada as a stranger.
  user.bench.send(moved[: len(moved) // 3])
  shows(browser, "#person", "unknown")
  assert user.path.read_bytes() == before
  place = user.find("Ada").location
  user.tap("Bo")
  user.reads("#outcome", "Enrolled Bo")
  assert user.find("Ada").location == place
  user.bench.send(moved[len(moved) // 3 : len(moved) * 11 // 30])  # 2 s more.
  shows(browser, "#correction:enabled #question", texts(browser, "#question")[0])
  user.tap("Ada")  # It replaces the slip.
  assert wipid_jax.Gallery.open(user.path).enrolments[-1].windows in (4, 5)
  assert user.stored == ["Ada", "Bo", "Ada"]
  user.tap("Undo")
  assert user.path.read_bytes() == before


def test_a_correction_takes_nothing_of_whoever_was_shown_before(user, browser):
  user.enrol("Ada", 0)
  user.enrol("Bo", 1)
  user.bench.send(unbroken(stay(1, 12), visit(5, 700)))
  shows(browser, "#person", "unknown")
  user.tap("Ada")
  model = wipid_jax.load_gallery(user.path)
  *earlier, added = model.gallery.enrolments
  user.tap("Undo")
  judge = wipid_jax.load_gallery(user.path).matcher()
  assert {judge.answer(window[None]).person for window in added.embeddings} == {None}
  assert [each.name for each in earlier] == user.stored


@pytest.mark.parametrize(
  ("choice", "kept"), [("Keep the 22 s", 11), ("Discard them", 0)]
)
def test_an_enrolment_ends_with_its_sender(user, choice, kept):
  user.begin("Ada", 30)
  user.bench.send(stay(0, 22), b"", sender="first")
  user.bench.send(stay(1, 30), sender="next")
  user.reads("#outcome", "The signal ended after 22 of 30 s of Ada.")
  assert not user.stored
  user.tap(choice)
  assert sum(user.bench.tracker._watched.gallery.counts) == kept


def test_cancel_stores_nobody_even_when_the_bar_is_full(user, browser):
  user.begin("Ada", 10)
  cancel = user.find("Cancel")
  browser.execute_script("drawDesk = () => {}")  # The page has not yet seen the end.
  user.bench.send(stay(0, 12))
  cancel.click()
  until(lambda: user.bench.wait(0) or not user.stored)
  assert b"Ada" not in user.path.read_bytes()


def test_forgetting_takes_two_separate_clicks_and_leaves_no_name(user, browser):
  user.enrol("Bo", 1)
  user.enrol("Ada", 0)
  user.bench.send(stay(0, 8))
  shows(browser, "#person", "Ada")
  browser.find_element("id", "pause").click()
  ActionChains(browser).double_click(user.find("Forget Ada")).perform()
  user.reads("#warning", "Forget Ada?")
  user.bench.wait(0)
  assert user.stored == ["Bo", "Ada"]
  user.tap("Forget")
  assert user.stored == ["Bo"] and user.knows_nothing_of("Ada")


def test_whoever_a_command_forgets_leaves_the_page(user, wipid):
  user.enrol("Ada", 0)
  user.reads("#outcome", "Enrolled Ada from 30 s.")
  wipid("forget", f"--gallery={user.path}", "--person=Ada")
  user.bench.wait(0)
  assert user.knows_nothing_of("Ada")


def test_a_known_name_is_asked_about_and_known_packets_add_nothing(user):
  user.enrol("Ada", 0)
  user.begin(" ada", 28)
  user.reads("#outcome", "Ada is enrolled already.")
  assert not user.view.enrolling
  user.tap("Add 28 s to Ada")
  user.bench.wait(4)
  user.bench.send(stay(0, 30))
  user.reads("#outcome", "Nothing was added")
  assert user.stored == ["Ada"]


@pytest.mark.parametrize(
  ("log", "cause"),
  [
    (unbroken(visit(1, 5100), rate=1000), "radio was captured at 1000 packets/s"),
    (b"".join(samples.streams(12)["esp32"][1]), "esp32 radio, but the earlier"),
  ],
  ids=["rate", "radio"],
)
def test_a_wrong_signal_ends_an_enrolment(user, log, cause):
  user.enrol("Ada", 0)
  user.begin("Bo", 5)
  user.bench.send(log)
  user.reads("#outcome", cause)
  assert not user.view.enrolling and "model" not in user.view.outcome.text


def test_the_page_takes_a_slow_start_as_the_command_does(user, wipid, real_data):
  files = sorted((real_data / "wiper81" / "data").glob("*A.csv"))[:4]
  wipid("enroll", f"--gallery={user.path}", "--person=0", files[0])
  for number, path in enumerate(files[1:], 1):
    lines = path.read_bytes().splitlines(keepends=True)
    user.begin(str(number), int(wipid_jax.read_capture(path).time[-1]) - 9)
    user.bench.send(*(b"".join(lines[n : n + 9]) for n in range(0, len(lines), 9)), b"")
  assert user.stored == ["0", "1", "2", "3"]


def test_a_tap_for_the_next_visitor_leaves_the_last_correction_alone(user, browser):
  user.enrol("Ada", 0)
  user.enrol("Bo", 1)
  log = unbroken(stay(5, 20), stay(6, 8))
  user.bench.send(log[: 2000 * RECORD])
  shows(browser, "#correction:enabled #question", texts(browser, "#question")[0])
  user.tap("Ada")
  first = wipid_jax.Gallery.open(user.path).enrolments[-1]
  user.bench.send(log[2000 * RECORD : 2700 * RECORD])
  shows(browser, "#correction:enabled #question", texts(browser, "#question")[0])
  user.tap("Bo")
  *_, kept, added = wipid_jax.Gallery.open(user.path).enrolments
  assert user.stored == ["Ada", "Bo", "Ada", "Bo"] and kept.time == first.time
  user.reads("#outcome", "The tap before stays with Ada")
  assert added.windows <= 3 and not set(added.hashes) & set(kept.hashes)


def test_any_one_enrolment_can_be_removed(user, browser):
  user.enrol("Ada", 0)
  user.begin("Ada", 10)
  user.tap("Add 10 s to Ada")
  user.bench.wait(4)
  user.bench.send(stay(0, 12, first_recording=20), b"")
  user.enrol("Bo", 1)
  user.reads("#outcome", "Enrolled Bo")
  user.find("Forget Ada").click()
  first, second = browser.find_elements("css selector", "#enrolments button")
  assert (first.text[:13], second.text[:13]) == ("Only the 30 s", "Only the 12 s")
  first.click()
  until(lambda: user.bench.wait(0) or len(user.stored) == 2)
  assert [each.windows for each in user.view.gallery.enrolments] == [6, 15]


def test_forgetting_ends_an_enrolment_of_the_same_person_only(user):
  def forget(name):
    user.bench.tracker.page_requests.ask(Request("forget", name))
    user.bench.wait(0)

  user.enrol("Ada", 0)
  user.enrol("Bo", 1)
  user.begin("Ada", 10)
  user.tap("Add 10 s to Ada")
  forget("Ada")
  user.bench.wait(4)
  user.bench.send(stay(0, 12, first_recording=20), b"")
  assert user.stored == ["Bo"]
  user.begin("Cy", 30)
  user.bench.send(stay(2, 22), b"")
  forget("Bo")
  user.tap("Keep the 22 s")
  assert user.stored == ["Cy"]


def test_a_moment_is_not_offered_to_keep(user):
  user.begin("Ada", 30)
  user.bench.send(visit(0, 60), b"")
  user.reads("#outcome", "Nothing was enrolled.")
  assert not user.view.outcome.choices


def test_without_people_it_tells_of_the_signal_and_of_strangers(user):
  user.reads("#reason", "No signal is coming")
  user.reads(".hint", "A stranger can")
  user.bench.send(visit(0))
  user.reads("#reason", "To begin")


def test_a_name_stays_as_it_is_typed_unless_it_is_an_answer(user, wipid, new_log):
  name = "`seed=1`"
  user.enrol(name, 0)
  user.reads("#outcome", f"Enrolled {name} from")
  gallery = f"--gallery={user.path}"
  assert f"hold '{name}2'" in wipid("forget", gallery, f"--person={name}2").refusal
  for answer in "Unknown", "the empty room":
    user.begin(answer, 10)
    user.reads("#outcome", "cannot be a name")
    assert wipid("enroll", gallery, f"--person={answer}", new_log(1)).refusal


def test_on_a_phone_the_focus_follows_an_action_to_its_question(user, browser):
  browser.set_window_size(390, 600)
  user.enrol("Ada", 0)
  user.begin("Ada", 10)
  user.reads("#outcome", "enrolled already")
  until(lambda: browser.switch_to.active_element.get_attribute("id") == "outcome")
  assert browser.execute_script(
    "return [byId('outcome'), byId('choices')].map(e => e.getBoundingClientRect())"
    ".every(box => box.top >= 0 && box.bottom <= innerHeight + 1)"
  )
  ActionChains(browser).send_keys(Keys.TAB, Keys.TAB).perform()
  assert browser.switch_to.active_element.text == "No"


def test_a_failed_request_leaves_no_message_once_the_server_is_back(user, browser):
  user.find("Enrol")
  browser.execute_async_script(
    "const real = fetch; fetch = () => Promise.reject();"
    "ask({action: 'undo'}).then(() => { fetch = real; arguments[0](); })"
  )
  user.enrol("Ada", 0)
  user.reads("#outcome", "Enrolled Ada")
  assert "does not answer" not in texts(browser, "main")[0]


@pytest.mark.parametrize("size", [(1366, 768), (1920, 1080), (360, 740)])
def test_no_text_is_clipped(user, browser, size):
  def clipped():
    return browser.execute_script(
      "return [...document.querySelectorAll('#verdict, #answer, #verdict p, #desk p, "
      "button')].filter(e => e.scrollHeight > e.clientHeight + parseFloat("
      "getComputedStyle(e).fontSize) / 4 || e.scrollWidth > e.clientWidth + 1)"
      ".map(e => e.id || e.textContent)"
    )

  browser.set_window_size(*size)
  shows(browser, "#person", "nobody enrolled")
  assert not clipped()
  user.enrol("Margaret Thompson", 0)
  user.enrol("Wolfgang Amadeus Maximilian Mustermann-Oberhausen", 1)
  for person, name in enumerate(user.stored):
    user.bench.send(stay(person, 8))
    shows(browser, "#person", name)
    assert not clipped()


def test_a_short_piece_does_not_fail_an_enrolment(user):
  user.enrol("Ada", 0)
  user.begin("Bo", 20)
  user.bench.send(visit(1, 30, 40), stay(1, 22))
  assert user.stored == ["Ada", "Bo"]


def test_two_who_are_hard_to_tell_apart_get_advice(user):
  user.enrol("Ada", 0)
  user.begin("Twin", 28)
  user.bench.send(stay(0, 30, first_recording=15))
  user.reads("#outcome", "Hard to tell apart: Twin and Ada. Check")


@pytest.mark.parametrize("size", [(1280, 720), (390, 844)], ids=["projector", "phone"])
def test_everyone_is_listed_whole_and_a_pause_shows(browser, identifier, size):
  bench = Bench(identifier, silence_s=600)
  bench.send(visit(0))
  browser.set_window_size(*size)
  with Page(lambda: bench.tracker.view, ask=bench.tracker.page_requests.ask) as page:
    browser.get(page.url)
    shows(browser, "#people bdi", *identifier.people)
    boxes = "return [...document.querySelectorAll(arguments[0])].map(e => e.getBoundingClientRect())"  # noqa: E501
    [frame], rows = (
      browser.execute_script(boxes, s) for s in ("#people", "#people li")
    )
    assert max(row["bottom"] for row in rows) <= frame["bottom"] + 1
    if size[0] < 500:
      heights = [box["height"] for box in browser.execute_script(boxes, "button")]
      assert min(filter(None, heights)) >= 44

    browser.find_element("id", "pause").click()
    table = texts(browser, "#recent td")
    bench.send(visit(1, 400))
    shows(browser, "#person, #pause", "sim02", "Paused. Resume")
    assert texts(browser, "#recent td") == table

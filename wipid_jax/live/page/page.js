// Polls the state and draws it. Text goes in through `textContent` alone.
"use strict";

const POLL_MS = 100;
const PATIENCE_MS = 2000;
const NOTICE_S = 15;
const TABLE_ROWS = 4;
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const NEW_LINK = "Open the link that wipid live printed when it last started.";
const offline = (reason) => ({
  status: { state: "disconnected", person: null, reason },
  recent: [],
  notices: [],
  people: [],
  choices: [],
  heat: null,
});
const DISCONNECTED = offline("wipid live does not answer.");
const LOCKED_OUT = offline(`This link has expired. ${NEW_LINK}`);
const EXPLANATIONS = {
  named: "Recognised by how they change the WiFi signal.",
  unknown: "The last few seconds, taken together, do not give a name.",
  "nobody there": "The signal is like that of the empty room.",
};

const byId = (id) => document.getElementById(id);
const wording = (verdict) => verdict.person ?? verdict.state;
const entry = (name) => name ?? "the empty room";
const fixed = (number, digits = 0) => number?.toFixed(digits) ?? "–";
const timeOfDay = (seconds) => new Date(1000 * seconds).toTimeString().slice(0, 8);
const percent = (score) => `${100 * Math.min(Math.max(score, 0), 1)}%`;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Unchanged text is left alone, so that a screen reader does not repeat it.
function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Nodes are replaced only when `content` changes, so they can be selected and clicked.
const drawn = new Map();
function redraw(id, content, make) {
  const key = JSON.stringify(content);
  if (drawn.get(id) !== key) byId(id).replaceChildren(...content.map(make));
  drawn.set(id, key);
}

function drawVerdict(state) {
  const { status } = state;
  const isNew = state.is_new && status.state === "refused";
  const isEnrolling = state.enrolling && (isNew || status.state === "collecting");
  const headline = isEnrolling ? "enrolling" : isNew ? "nobody enrolled" : wording(status);
  const start = state.packets ? "To begin, follow the steps under People." : "No signal is coming. Check the radio.";
  const reason = isNew ? start : status.reason;
  document.body.dataset.state = isNew ? "new" : status.state;
  write("title", state.title ?? "");
  write("person", headline);
  byId("person").style.setProperty("--letters", headline.length);
  write("reason", isEnrolling ? "" : reason ?? EXPLANATIONS[status.state]);
  write("caveat", state.caveat ?? "");
  write("latency", fixed(status.latency_ms, 1));
  write("rate", fixed(state.rate_hz));
  write("packets", fixed(state.packets));
  write("window", state.window ? `of ${state.window}` : "");
  write("skipped", fixed(state.skipped));
}

let failure = "";
let followed = null; // What the focus last went to, once this user has asked for something.
async function ask(change) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(change),
    referrerPolicy: "same-origin", // Under no-referrer a browser may hide the origin.
  };
  const response = await fetch(`change${location.search}`, request).catch(() => null);
  failure = response && !response.ok ? await response.text() : "";
  followed = "";
}

// An action removes or disables its own button, so the focus goes to what came of it.
function followAction({ enrolling }) {
  const result = byId(enrolling ? "instruction" : "outcome");
  const key = enrolling ? result.id : result.textContent;
  if (followed === null || followed === key) return;
  followed = key;
  result.focus();
  result.nextElementSibling.scrollIntoView({ block: "nearest" });
}

function button(label, onclick) {
  return Object.assign(element("button", label), { onclick, dir: "auto" });
}

// A double click counts once. Its second half could land on a button that the first brought up.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

function instruct({ name, wait_s }, isHeard) {
  const doing = name === null ? "Leave the room" : `${name}, take your place`;
  if (wait_s > 0) return `${doing}: ${Math.ceil(wait_s)}`;
  if (!isHeard) return "Waiting for packets.";
  if (name === null) return "Stay out of the room.";
  return `${name}, stay as you will be when you are recognised. Shift your weight now and then.`;
}

function nextStep(people) {
  const count = people.filter((name) => name !== null).length;
  if (count === 0) {
    return "Step 1 of 3. Mark a spot between the transmitter and the receiver. Enrol the first person on it, alone in the room.";
  }
  if (count === 1) return "Step 2 of 3. Enrol a second person on the same spot.";
  return "Step 3 of 3. Take turns on the spot. When the answer is wrong, tap the right name under it.";
}

let enrolments = [];
function confirmForgetting(name) {
  write("warning", `Forget ${entry(name)}? This cannot be undone.`);
  byId("really-forget").onclick = () => ask({ action: "forget", name });
  const own = enrolments.filter(([whose, time]) => whose === name && time);
  redraw("enrolments", own.length > 1 ? own : [], ([, enrolled, seconds]) => {
    const what = seconds ? `${fixed(seconds)} s` : "enrolment";
    const when = `${new Date(1000 * enrolled).toLocaleDateString()} ${timeOfDay(enrolled)}`;
    return button(`Only the ${what} of ${when}`, () => ask({ action: "forget", name, enrolled }));
  });
  byId("confirmation").showModal();
}
byId("confirmation").onclose = () => write("warning", "");

function drawDesk({ people, enrolling, may_change, outcome, choices, stored, rate_hz, title }) {
  const isReady = may_change && !enrolling;
  byId("enrol").hidden = !isReady;
  byId("sitting").hidden = !enrolling;
  byId("cancel").hidden = !may_change;
  write("guide", isReady ? nextStep(people) : "");
  write("instruction", enrolling ? instruct(enrolling, rate_hz > 0) : "");
  byId("progress").value = enrolling?.share ?? 0;
  const connected = title !== undefined;
  write("stored", connected && !stored ? "changes last until wipid live ends" : "");
  const lockedOut = connected ? `To enrol or forget: ${NEW_LINK}` : "";
  write("outcome", may_change ? failure || outcome : lockedOut);
  redraw("choices", may_change ? choices : [], ([label, change]) => button(label, () => ask(change)));
  redraw("people", people.map((name) => [name, may_change]), ([name]) => {
    const row = element("li");
    const forget = button("Forget", () => confirmForgetting(name));
    forget.ariaLabel = `Forget ${entry(name)}`;
    row.append(element("bdi", entry(name), name === null ? "room" : ""));
    if (may_change) row.append(forget);
    return row;
  });
}

// Every name keeps its place whatever the answer is, so that a tap cannot land on another.
function drawCorrections({ status, people, may_change }) {
  byId("correction").hidden = !(may_change && people.length);
  byId("correction").disabled = !(status.state in EXPLANATIONS);
  redraw("corrections", people, (name) => button(entry(name), () => ask({ action: "correct", name })));
}

const enrol = (name) => ask({ action: "enrol", name, seconds: byId("seconds").valueAsNumber || 30 });
byId("enrol").onsubmit = (event) => {
  event.preventDefault();
  enrol(byId("name").value);
  byId("name").value = "";
};
byId("enrol-room").onclick = () => enrol(null);
byId("cancel").onclick = () => ask({ action: "undo" });

let isPaused = false;
function pause(wanted) {
  isPaused = wanted;
  Object.assign(byId("pause"), { textContent: wanted ? "Paused. Resume" : "Pause", ariaPressed: wanted });
}
byId("pause").onclick = () => pause(!isPaused);

function drawCandidates({ candidates = [], threshold = null, window_person }) {
  write("threshold", threshold === null ? "" : `a name needs ${fixed(threshold, 3)}`);
  const list = byId("candidates");
  list.classList.toggle("no-threshold", threshold === null);
  list.style.setProperty("--threshold", percent(threshold));
  list.replaceChildren(...candidates.map(([name, score]) => {
    const row = element("li", "", name === window_person ? "passes" : "");
    row.style.setProperty("--score", percent(score));
    row.append(
      element("span", name, "name"),
      element("span", "", "bar"),
      element("span", fixed(score, 3), "score"),
    );
    return row;
  }));
}

function coloured(node, verdict) {
  node.dataset.verdict = verdict.state;
  return node;
}

function drawRecent(recent) {
  byId("strip").replaceChildren(...recent.map(({ own }) => coloured(element("i"), own)));
  // A list that has shrunk may have lost someone who was forgotten.
  if (isPaused && recent.length < byId("recent").rows.length) pause(false);
  if (isPaused) return;
  redraw("recent", recent.slice(-TABLE_ROWS).reverse(), (decision) => {
    const row = element("tr");
    row.append(
      element("td", timeOfDay(decision.time)),
      coloured(element("td", wording(decision.shown)), decision.shown),
      coloured(element("td", wording(decision.own)), decision.own),
      element("td", fixed(decision.score, 3)),
    );
    return row;
  });
}

function drawNotices({ notices, now }) {
  const fresh = notices.filter(({ time }) => now - time < NOTICE_S);
  const lines = new Set(fresh.map(({ text }) => text));
  redraw("notices", [...lines], (text) => element("li", text));
}

// Level 0, an absent antenna, is transparent.
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (VIRIDIS.length - 1);
  const [from, to] = VIRIDIS.slice(Math.floor(place));
  return [...from.map((part, i) => part + (to[i] - part) * (place % 1)), level && 255];
});

function drawHeat(heat) {
  const canvas = byId("heat");
  const context = canvas.getContext("2d");
  if (!heat) return context.clearRect(0, 0, canvas.width, canvas.height);
  const [columns, antennas, rows] = heat.shape;
  canvas.width = heat.width;
  canvas.height = antennas * (rows + 1) - 1; // A blank row parts the antennas.
  const image = context.createImageData(canvas.width, canvas.height);
  const levels = atob(heat.levels);
  for (let at = 0; at < levels.length; at++) {
    const x = heat.width - columns + Math.floor(at / (antennas * rows));
    const y = (Math.floor(at / rows) % antennas) * (rows + 1) + (at % rows);
    image.data.set(PALETTE[levels.charCodeAt(at)], 4 * (y * canvas.width + x));
  }
  context.putImageData(image, 0, 0);
}

async function fetchState() {
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const response = await fetch(`state${location.search}`, { signal });
    if (response.status === 403) return LOCKED_OUT;
    return response.ok ? await response.json() : DISCONNECTED;
  } catch {
    return DISCONNECTED;
  }
}

async function poll() {
  const state = await fetchState();
  setTimeout(poll, state.status.state === "disconnected" ? PATIENCE_MS / 2 : POLL_MS);
  drawVerdict(state);
  enrolments = state.enrolments ?? [];
  drawDesk(state);
  followAction(state);
  drawCorrections(state);
  drawCandidates(state.status);
  drawRecent(state.recent);
  drawNotices(state);
  drawHeat(state.heat);
}

poll();

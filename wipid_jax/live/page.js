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
  heat: null,
});
const DISCONNECTED = offline("wipid live does not answer.");
const LOCKED_OUT = offline(`This link has expired. ${NEW_LINK}`);
const EXPLANATIONS = {
  named: "Recognised by how they change the WiFi signal.",
  unknown: "The signal is not close enough to that of anyone who is enrolled.",
  "nobody there": "The signal is like that of the empty room.",
};

const byId = (id) => document.getElementById(id);
const wording = (verdict) => verdict.person ?? verdict.state;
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
  const reason = isNew ? "Type a name, choose Enrol, and take your place." : status.reason;
  document.body.dataset.state = isNew ? "new" : status.state;
  write("title", state.title ?? "");
  write("person", headline);
  byId("person").classList.toggle("long", headline.length > 20);
  write("reason", isEnrolling ? "" : reason ?? EXPLANATIONS[status.state]);
  write("caveat", state.caveat?.replaceAll("`", "") ?? "");
  write("latency", fixed(status.latency_ms, 1));
  write("rate", fixed(state.rate_hz));
  write("packets", fixed(state.packets));
  write("window", state.window ? `of ${state.window}` : "");
  write("skipped", fixed(state.skipped));
}

let failure = "";
async function ask(action, name = null) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ action, name, seconds: byId("seconds").valueAsNumber || 30 }),
    referrerPolicy: "same-origin", // Under no-referrer a browser may hide the origin.
  };
  const response = await fetch(`change${location.search}`, request).catch(() => null);
  failure = response?.ok ? "" : await response?.text() ?? DISCONNECTED.status.reason;
}

function instruct({ name, wait_s }, isHeard) {
  const doing = name === null ? "Leave the room" : `${name}, take your place`;
  if (wait_s > 0) return `${doing}: ${Math.ceil(wait_s)}`;
  if (!isHeard) return "Waiting for packets.";
  return name === null ? "Stay out of the room." : `${name}, stay as you would be when recognised.`;
}

// A second click confirms, since nothing can bring a person back.
function forgetButton(name) {
  const button = element("button", "Forget");
  button.ariaLabel = `Forget ${name ?? "the empty room"}`;
  button.onclick = () => {
    if (button.className) ask("forget", name);
    Object.assign(button, { textContent: "Really forget", className: "sure" });
  };
  button.onblur = () => Object.assign(button, { textContent: "Forget", className: "" });
  return button;
}

function drawDesk({ people, enrolling, may_change, outcome, stored, rate_hz, title }) {
  byId("enrol").hidden = !may_change || Boolean(enrolling);
  byId("sitting").hidden = !enrolling;
  byId("cancel").hidden = !may_change;
  if (enrolling) {
    write("instruction", instruct(enrolling, rate_hz > 0));
    byId("progress").value = enrolling.share;
  }
  const connected = title !== undefined;
  write("stored", connected && !stored ? "changes last until wipid live ends" : "");
  write("outcome", may_change ? failure || outcome : connected ? `To enrol or forget: ${NEW_LINK}` : "");
  redraw("people", people.map((name) => [name, may_change]), ([name]) => {
    const row = element("li");
    row.append(element("bdi", name ?? "the empty room", name === null ? "room" : ""));
    if (may_change) row.append(forgetButton(name));
    return row;
  });
}

byId("enrol").onsubmit = (event) => {
  event.preventDefault();
  ask("enrol", byId("name").value);
  byId("name").value = "";
};
byId("enrol-room").onclick = () => ask("enrol");
byId("cancel").onclick = () => ask("cancel");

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
  const table = byId("recent");
  const selection = getSelection();
  const inUse = table.matches(":hover") || (!selection.isCollapsed && table.contains(selection.anchorNode));
  if (inUse && recent.length >= table.rows.length && table.rows.length) return;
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
  drawDesk(state);
  drawCandidates(state.status);
  drawRecent(state.recent);
  drawNotices(state);
  drawHeat(state.heat);
}

poll();

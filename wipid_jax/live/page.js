// Polls the state and draws it. Text goes in through `textContent` alone.
"use strict";

const POLL_MS = 100;
const PATIENCE_MS = 2000;
const NOTICE_S = 15;
const TABLE_ROWS = 8;
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const DISCONNECTED = {
  status: { state: "disconnected", person: null, reason: "wipid live does not answer." },
  recent: [],
  notices: [],
  heat: null,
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

function explain(status) {
  if (status.reason) return status.reason;
  const match = `The latest window is nearest to ${status.nearest}`;
  return `${match}, with a score of ${fixed(status.score, 3)}.`;
}

function drawVerdict(state) {
  document.body.dataset.state = state.status.state;
  write("person", wording(state.status));
  write("reason", explain(state.status));
  write("caveat", state.status.caveat ?? "");
  write("latency", fixed(state.status.latency_ms, 1));
  write("rate", fixed(state.rate_hz));
  write("packets", fixed(state.packets));
  write("window", state.window ? `of ${state.window}` : "");
  write("skipped", fixed(state.skipped));
  byId("fill").value = state.packets / state.window || 0;
}

function drawCandidates({ candidates = [], threshold = null, window_person }) {
  write("threshold", threshold === null ? "cosine" : `cosine; threshold ${fixed(threshold, 3)}`);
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
  byId("recent").replaceChildren(...recent.slice(-TABLE_ROWS).reverse().map((decision) => {
    const row = element("tr");
    row.append(
      element("td", timeOfDay(decision.time)),
      coloured(element("td", wording(decision.shown)), decision.shown),
      coloured(element("td", wording(decision.own)), decision.own),
      element("td", fixed(decision.score, 3)),
      element("td", fixed(decision.latency_ms)),
    );
    return row;
  }));
}

function drawNotices({ notices, now }) {
  const fresh = notices.filter(({ time }) => now - time < NOTICE_S);
  const lines = new Set(fresh.map(({ text }) => text));
  byId("notices").replaceChildren(...[...lines].map((text) => element("li", text)));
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
    return response.ok ? await response.json() : DISCONNECTED;
  } catch {
    return DISCONNECTED;
  }
}

async function poll() {
  const state = await fetchState();
  setTimeout(poll, state === DISCONNECTED ? PATIENCE_MS / 2 : POLL_MS);
  drawVerdict(state);
  drawCandidates(state.status);
  drawRecent(state.recent);
  drawNotices(state);
  drawHeat(state.heat);
}

poll();

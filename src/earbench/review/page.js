"use strict";

const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);
const sound = byId("sound");
const SLOWDOWNS = [1, 2, 4, 10, 20];
const KEPT_CLIPS = 6;

const state = {
  labels: [],
  aim: null, // What a threshold must reach. Without one, the clips are a run's mistakes.
  label: 0,
  items: [],
  position: 0,
  zoom: 0,
  slowdown: null, // Until it is chosen, ultrasound is played ten times slower.
  hideScores: false,
  isSaving: false,
  undoable: [],
};
const clips = new Map();
const current = () => state.items[state.position];

async function ask(path, query = {}, body = undefined) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`${path}?${new URLSearchParams({ token, ...query })}`, options)
    .catch(() => { throw new Error("earbench is no longer running. Start the review again."); });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const askJson = async (...request) => (await ask(...request)).json();

function complain(error) {
  byId("problem").textContent = error?.message ?? "";
  byId("problem").hidden = !error;
}

async function fetchClip(item, zoom, chosenSlowdown) {
  const picture = await ask(`items/${item.id}/picture`, { zoom });
  const fact = (name) => Number(picture.headers.get(`X-${name}`));
  const slow = chosenSlowdown ?? (fact("ultrasonic") ? 10 : 1);
  const audio = await ask(`items/${item.id}/sound`, { zoom, slow });
  const blobs = await Promise.all([picture.blob(), audio.blob()]);
  const [image, wav] = blobs.map((blob) => URL.createObjectURL(blob));
  return { image, wav, slow, start: fact("start"), seconds: fact("seconds"), top: fact("top") };
}

function clipOf(item) {
  const key = `${item.id}/${state.zoom}/${state.slowdown}`;
  const clip = clips.get(key) ?? fetchClip(item, state.zoom, state.slowdown);
  clips.delete(key);
  clips.set(key, clip);
  clip.catch(() => clips.delete(key));
  if (clips.size > KEPT_CLIPS) {
    const [oldest, old] = clips.entries().next().value;
    clips.delete(oldest);
    old.then(({ image, wav }) => [image, wav].forEach((url) => URL.revokeObjectURL(url)), () => {});
  }
  return clip;
}

function nextUnheard(after) {
  const later = state.items.findIndex((item, at) => at > after && !item.verdict);
  const first = later < 0 ? state.items.findIndex((item) => !item.verdict) : later;
  return first < 0 ? state.items.length : first;
}

function drawClip(item, clip) {
  const percent = (text, absent, from, span) =>
    text === "" ? absent : Math.min(100, Math.max(0, (100 * (Number(text) - from)) / span));
  const left = percent(item.start, 0, clip.start, clip.seconds);
  const right = percent(item.end, 100, clip.start, clip.seconds);
  const low = percent(item.low, 0, 0, clip.top);
  const high = Number(item.high) ? percent(item.high, 100, 0, clip.top) : 100;
  Object.assign(byId("box").style, {
    left: `${left}%`, width: `${right - left}%`, bottom: `${low}%`, height: `${high - low}%`,
  });
  byId("spectrogram").src = clip.image;
  byId("top").textContent = `${(clip.top / 1000).toFixed(1)} kHz`;
  byId("from").textContent = `${clip.start.toFixed(2)} s`;
  byId("to").textContent = `${(clip.start + clip.seconds).toFixed(2)} s`;
  byId("slow").lastElementChild.textContent = clip.slow > 1 ? `${clip.slow}× slower` : "Slow down";
}

function describe(item) {
  const name = state.labels[state.label].name;
  const isMissed = item.mistake === "missed";
  const lead = isMissed ? "Labelled, but missed: " : item.mistake ? "Detected, but not labelled: " : "";
  byId("question").textContent = `${lead}${name}?`;
  const names = isMissed ? ["Keep the label", "Reject the label"]
    : item.mistake ? ["A true call", "A false alarm"] : ["Right", "Wrong"];
  byId("right").lastElementChild.textContent = names[0];
  byId("wrong").lastElementChild.textContent = names[1];
  const facts = [item.file, item.start && `at ${Number(item.start).toFixed(2)} s`];
  if (item.score && !state.hideScores) facts.push(`score ${Number(Number(item.score).toPrecision(3))}`);
  if (item.heard_as) facts.push(`heard as ${item.heard_as}`);
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  for (const verdict of ["right", "wrong", "unsure"]) {
    byId(verdict).setAttribute("aria-pressed", item.verdict === verdict);
  }
}

let shownTicket = 0;

async function show() {
  const item = current();
  const label = state.labels[state.label];
  const ticket = ++shownTicket;
  label.drawn = state.items.length;
  label.heard = state.items.filter((each) => each.verdict).length;
  byId("labels").value = state.label;
  byId("labels").options[state.label].text = `${label.name} (${label.heard}/${label.drawn})`;
  byId("progress").textContent =
    `${label.heard} of ${label.drawn} heard, drawn from ${label.total.toLocaleString("en")}`;
  byId("clip").hidden = !item;
  byId("done").hidden = Boolean(item);
  byId("more").hidden = label.drawn >= label.total;
  byId("other-form").hidden = true;
  sound.pause();
  if (!item) return;
  describe(item);
  // Nothing of the last clip may stay, or it would be judged in this one's place.
  byId("spectrogram").removeAttribute("src");
  sound.removeAttribute("src");
  const clip = await clipOf(item);
  if (ticket !== shownTicket) return;
  drawClip(item, clip);
  sound.src = clip.wav;
  // A browser plays nothing before the first key or click.
  sound.play().catch(() => {});
  const next = state.items[nextUnheard(state.position)];
  if (next) clipOf(next);
}

function moveTo(position) {
  state.position = position;
  byId("note").value = current()?.note ?? "";
  return show();
}

function drawCurve({ curve, threshold, right_scores: right, wrong_scores: wrong }) {
  const [least, most] = [curve.scores[0], curve.scores.at(-1)];
  const x = (score) => 30 + (365 * (score - least)) / (most - least || 1);
  const points = (chances) => chances.map((chance, at) => `${x(curve.scores[at])} ${120 - 105 * chance}`);
  const marks = (scores, y) =>
    scores.filter((score) => score >= least).map((score) => `M${x(score)} ${y}v6`).join("");
  byId("line").setAttribute("d", `M${points(curve.chances).join("L")}`);
  byId("band").setAttribute("d", `M${[...points(curve.lows), ...points(curve.highs).reverse()].join("L")}Z`);
  byId("marks").setAttribute("d", marks(right, 6) + marks(wrong, 122));
  byId("cut").setAttribute("d", threshold ? `M${x(threshold.value)} 10V125` : "");
  byId("least").textContent = least.toPrecision(2);
  byId("most").textContent = most.toPrecision(2);
}

let calibrationTicket = 0;

async function showCalibration() {
  const ticket = ++calibrationTicket;
  const found = await askJson(`labels/${state.label}/calibration`);
  if (ticket !== calibrationTicket) return;
  byId("calibration").hidden = !found;
  if (!found) return;
  const { threshold, precision, kept_share: kept } = found;
  const percent = (share) => `${Math.round(100 * share)}%`;
  let text = found.remark;
  if (threshold && !state.hideScores) {
    text = `For ${state.aim}, keep scores from ${threshold.value}: that is ${percent(kept.value)} of the `
      + `detections, and ${percent(precision.low)} to ${percent(precision.high)} of them are right.`;
  }
  const heard = state.items.filter((item) => item.verdict).length;
  let advice = found.is_enough ? "Enough have been heard." : "More verdicts would help.";
  if (heard === state.labels[state.label].total) advice = "This label has no more detections.";
  byId("advice").textContent = `${advice} ${text}`;
  byId("advice").classList.toggle("enough", found.is_enough);
  // The newest mark on the curve would give a hidden score away.
  byId("curve").toggleAttribute("hidden", !found.curve || state.hideScores);
  if (found.curve) drawCurve(found);
}

async function openLabel(number, itemId) {
  const items = await askJson(`labels/${number}`);
  Object.assign(state, { label: number, items });
  history.replaceState(null, "", `#${number}`);
  showCalibration().catch(complain);
  await moveTo(itemId === undefined ? nextUnheard(-1) : items.findIndex((item) => item.id === itemId));
}

// Resolves once the verdict is on disk. Keys that come meanwhile would judge a clip unheard.
async function save(item, verdict) {
  state.isSaving = true;
  try {
    await ask(`items/${item.id}/verdict`, {}, verdict);
  } catch (error) {
    throw new Error(`Not saved: ${error.message}`);
  } finally {
    state.isSaving = false;
  }
  Object.assign(item, verdict);
}

async function judge(verdict, heardAs = "") {
  const item = current();
  if (!item) return;
  const before = { verdict: item.verdict, heard_as: item.heard_as, note: item.note };
  await save(item, { verdict, heard_as: heardAs, note: byId("note").value });
  state.undoable.push({ label: state.label, item, before });
  showCalibration().catch(complain);
  await moveTo(nextUnheard(state.position));
}

function toggle(id) {
  const isOn = byId(id).getAttribute("aria-pressed") !== "true";
  byId(id).setAttribute("aria-pressed", isOn);
  return isOn;
}

function zoomBy(step) {
  state.zoom = Math.min(4, Math.max(-4, state.zoom + step));
  return show();
}

const actions = {
  right: () => judge("right"),
  wrong: () => judge("wrong"),
  unsure: () => judge("unsure"),
  other() {
    byId("other-form").hidden = false;
    byId("heard-as").select();
    byId("heard-as").focus();
  },
  async undo() {
    const last = state.undoable.at(-1);
    if (!last) return;
    await save(last.item, last.before);
    state.undoable.pop();
    await openLabel(last.label, last.item.id);
  },
  async more() {
    if (current()) return;
    state.items = await askJson(`labels/${state.label}/more`, {}, {});
    await moveTo(nextUnheard(-1));
  },
  play: () => (sound.paused ? sound.play() : sound.pause()),
  back: () => moveTo(Math.max(0, state.position - 1)),
  skip: () => moveTo(state.position + 1 < state.items.length ? state.position + 1 : nextUnheard(-1)),
  "zoom-in": () => zoomBy(1),
  "zoom-out": () => zoomBy(-1),
  loop() { sound.loop = toggle("loop"); },
  async slow() {
    const now = state.slowdown ?? (current() ? (await clipOf(current())).slow : 1);
    state.slowdown = SLOWDOWNS[(SLOWDOWNS.indexOf(now) + 1) % SLOWDOWNS.length];
    await show();
  },
  hide() {
    state.hideScores = toggle("hide");
    if (current()) describe(current());
    return showCalibration();
  },
  "next-label": () => openLabel((state.label + 1) % state.labels.length),
};

async function act(action) {
  if (state.isSaving) return;
  complain(null);
  try {
    await action();
  } catch (error) {
    complain(error);
  }
}

function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    document.activeElement.blur();
    act(action);
  });
}

for (const [id, action] of Object.entries(actions)) {
  byId(id).addEventListener("click", (event) => {
    // After a click, Space should play, and not press this button again.
    if (event.detail) event.currentTarget.blur();
    act(action);
  });
}
onSubmit("other-form", () => judge("wrong", byId("heard-as").value));
// The note on a clip without a verdict is saved with that verdict.
onSubmit("note-form", () => {
  const item = current();
  return item.verdict && save(item, { verdict: item.verdict, heard_as: item.heard_as, note: byId("note").value });
});
byId("labels").addEventListener("change", ({ target }) => {
  target.blur();
  act(() => openLabel(Number(target.value)));
});

document.addEventListener("keydown", (event) => {
  const key = { "=": "+" }[event.key] ?? event.key.toLowerCase();
  if (event.target.matches("input, select")) {
    if (key === "escape") event.target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (key === " " && event.target.matches("button")) return;
  const button = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (button || key === "n") event.preventDefault();
  if (button) button.click();
  if (key === "n") byId("note").focus();
});

function followPlayhead() {
  byId("playhead").style.left = `${(100 * sound.currentTime) / sound.duration || 0}%`;
  if (!sound.paused) requestAnimationFrame(followPlayhead);
}
sound.addEventListener("play", followPlayhead);

act(async () => {
  Object.assign(state, await askJson("labels"));
  byId("hide").setAttribute("aria-pressed", state.hideScores);
  for (const [number, label] of state.labels.entries()) {
    byId("labels").add(new Option(`${label.name} (${label.heard}/${label.drawn})`, number));
    byId("known").append(new Option(label.name));
  }
  const unfinished = Math.max(0, state.labels.findIndex((label) => label.heard < label.drawn));
  const asked = location.hash && Number(location.hash.slice(1));
  await openLabel(state.labels[asked] ? asked : unfinished);
});

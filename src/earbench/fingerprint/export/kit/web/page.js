// The page's controls and its table. A track's name is only ever set as text.

import { Listener } from "./listener.js";
import { SAMPLE_RATE, openMicrophone, samplesOfFile } from "./sound.js";

const LONGEST_STALL_MS = 50;

const element = (id) => document.getElementById(id);
let listener;
let closeMicrophone;

function clock(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

function say(text) {
  // A screen reader would repeat a status that is set again.
  if (element("status").textContent !== text) element("status").textContent = text;
}

// Add the matches that are over to the table, in order of time.
function list(matches) {
  const rows = element("matches").tBodies[0];
  for (const match of matches.filter((one) => !one.ongoing)) {
    const later = [...rows.rows].findIndex((row) => Number(row.dataset.start) > match.start);
    const row = rows.insertRow(later);
    row.dataset.start = match.start;
    const heard = `${clock(match.start)}–${clock(match.end)}`;
    for (const text of [match.label, heard, clock(match.reference_start), match.score.toFixed(0)]) {
      row.insertCell().textContent = text;
    }
    element("matches").hidden = false;
  }
}

function setControls(state) {
  element("microphone").disabled = state === "busy";
  element("microphone").textContent = state === "listening" ? "Stop" : "Use the microphone";
  element("file").disabled = state !== "ready";
}

function begin(text) {
  setControls("busy");
  element("problem").textContent = "";
  element("matches").tBodies[0].replaceChildren();
  element("matches").hidden = true;
  say(text);
}

function end(source) {
  list(listener.finish());
  const count = element("matches").tBodies[0].rows.length;
  say(`${count || "No"} ${count > 1 ? "matches" : "match"} in ${source}.`);
  setControls("ready");
}

function complain(error) {
  say("");
  element("problem").textContent = error.message;
  if (listener) setControls("ready");
}

async function searchFile(file) {
  begin(`Decoding ${file.name}…`);
  let lastPause = performance.now();
  for await (const [samples, share] of samplesOfFile(file)) {
    list(listener.hear(samples));
    if (performance.now() - lastPause > LONGEST_STALL_MS) {
      say(`Searching ${file.name}: ${Math.floor(100 * share)}%`);
      await new Promise((resolve) => setTimeout(resolve));
      lastPause = performance.now();
    }
  }
  end(file.name);
}

function hearMicrophone(samples) {
  list(listener.hear(samples));
  const playing = listener.nowPlaying();
  say(playing ? `Playing: ${playing.label}` : "Listening…");
}

async function startMicrophone() {
  begin("Waiting for the microphone…");
  closeMicrophone = await openMicrophone(hearMicrophone, stopMicrophone);
  setControls("listening");
}

function stopMicrophone() {
  closeMicrophone();
  closeMicrophone = undefined;
  end("what the microphone heard");
}

async function load(name) {
  // A browser would otherwise go on using its copy of an index that has been exported again.
  const response = await fetch(name, { cache: "no-cache" });
  if (!response.ok) throw new Error(`${name} is missing. Run “make web”, and serve all of web/.`);
  return response.arrayBuffer();
}

element("microphone").onclick = () =>
  closeMicrophone ? stopMicrophone() : startMicrophone().catch(complain);
element("file").onchange = ({ target }) => {
  const [file] = target.files;
  // Otherwise choosing the same file again would do nothing.
  target.value = "";
  if (file) searchFile(file).catch(complain);
};

try {
  say("Loading…");
  const [wasm, index] = await Promise.all([load("listener.wasm"), load("index.bin")]);
  listener = await Listener.create(wasm, index, SAMPLE_RATE);
  say("Ready.");
  setControls("ready");
} catch (error) {
  complain(error);
}

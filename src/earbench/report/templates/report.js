"use strict";

// A player knows its length only once it has loaded, which hidden ones need not do.
function showLength(holder) {
  holder.querySelector("audio")?.setAttribute("preload", "metadata");
}

function setUpFilters(section) {
  const entries = [...section.querySelectorAll(".entry")];
  const selects = [...section.querySelectorAll("select")];
  const more = section.querySelector("#more");
  const pageSize = Number(section.dataset.pageSize);
  let limit = pageSize;

  function show() {
    const chosen = selects.filter((select) => select.value);
    const fitting = entries.filter((entry) =>
      chosen.every((select) => entry.dataset[select.name] === select.value));
    const visible = new Set(fitting.slice(0, limit));
    for (const entry of entries) {
      if (entry.hidden === visible.has(entry)) entry.hidden = !entry.hidden;
    }
    visible.forEach(showLength);
    section.querySelector("#shown").value =
      `Showing ${visible.size.toLocaleString("en")} of ${fitting.length.toLocaleString("en")}`;
    more.hidden = visible.size === fitting.length;
    return fitting;
  }

  section.querySelector("form").addEventListener("change", () => {
    limit = pageSize;
    show();
  });
  more.addEventListener("click", () => {
    const first = limit;
    limit *= 2;
    // The keyboard goes on from the first new entry, not from below the last.
    const next = show()[first];
    next.tabIndex = -1;
    next.focus();
  });
  show();
}

function setUpSlider(form) {
  const data = JSON.parse(form.dataset.curves);
  const fields = form.elements;
  const curve = () => (fields.label.value ? data.labels[fields.label.value] : data.overall);

  function show() {
    const points = curve();
    const step = Number(fields.step.value);
    fields.threshold.value = points.thresholds[step] ?? "n/a";
    fields.step.setAttribute("aria-valuetext", fields.threshold.value);
    for (const key of ["tp", "fn", "fp", "detections"]) {
      fields[key].value = points[key][step] ?? "n/a";
    }
    for (const key of ["precision", "recall", "f1"]) {
      fields[key].value = points[key][step]?.toFixed(3) ?? "n/a";
    }
  }

  function moveTo(threshold) {
    fields.step.max = Math.max(curve().thresholds.length - 1, 0);
    fields.step.value = Math.max(curve().thresholds.indexOf(threshold), 0);
    show();
  }

  const moveToApplied = () => moveTo(data.applied?.[fields.label.value] ?? data.applied);
  fields.step.addEventListener("input", show);
  fields.label.addEventListener("change", moveToApplied);
  fields.best.addEventListener("click", () => moveTo(curve().best));
  form.addEventListener("submit", (event) => event.preventDefault());
  moveToApplied();
}

let playing = null;

function follow(audio) {
  const excerpt = audio.parentElement;
  const playhead = excerpt.querySelector(".playhead");
  const place = `${Math.min(100, (100 * audio.currentTime) / audio.dataset.seconds)}%`;
  playhead.setAttribute("x1", place);
  playhead.setAttribute("x2", place);
  excerpt.classList.toggle("playing", !audio.paused);
  if (!audio.paused) requestAnimationFrame(() => follow(audio));
}

// Media events do not bubble, so they are caught on their way down.
document.addEventListener("play", ({ target }) => {
  if (playing !== target) playing?.pause();
  playing = target;
  follow(target);
}, true);

document.querySelectorAll("#cases").forEach(setUpFilters);
document.querySelectorAll(".card").forEach(showLength);
document.querySelectorAll(".slider").forEach(setUpSlider);

"use strict";

// Excerpts that overlap share one sound. Each player plays its own part, from `from` to `to`.

let playing = null;

// A player loads only once it is shown.
function preparePlayer(holder) {
  const audio = holder.querySelector("audio");
  if (!audio || audio.preload === "metadata") return;
  audio.preload = "metadata";
  if (audio.dataset.sound) audio.src = document.getElementById(audio.dataset.sound)?.src ?? "";
  audio.currentTime = Number(audio.dataset.from);
}

function stopIfHidden() {
  if (playing?.closest("[hidden]")) playing.pause();
}

function follow(audio) {
  const [from, to] = [Number(audio.dataset.from), Number(audio.dataset.to)];
  const playhead = audio.parentElement.querySelector(".playhead");
  const share = (audio.currentTime - from) / (to - from);
  for (const end of ["x1", "x2"]) playhead.setAttribute(end, `${100 * Math.min(1, share)}%`);
  audio.parentElement.classList.toggle("playing", !audio.paused && share >= 0);
  if (share >= 1) audio.pause();
  if (!audio.paused) requestAnimationFrame(() => follow(audio));
}

// Media events do not bubble, so they are caught on their way down.
document.addEventListener("play", ({ target }) => {
  if (playing !== target) playing?.pause();
  playing = target;
  const [from, to] = [Number(target.dataset.from), Number(target.dataset.to)];
  if (target.currentTime < from - 0.05 || target.currentTime > to - 0.05) target.currentTime = from;
  follow(target);
}, true);

document.querySelectorAll(".card").forEach(preparePlayer);

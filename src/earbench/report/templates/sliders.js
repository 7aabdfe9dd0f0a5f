// Until it is moved, a slider shows the run's own figures, which are those of the tables.

function setUpSlider(form) {
  const data = JSON.parse(form.dataset.curves);
  const asRun = JSON.parse(form.dataset.asRun);
  const fields = form.elements;
  const curve = () => (fields.label.value ? data.labels[fields.label.value] : data.overall);

  function show(threshold, figureOf) {
    fields.threshold.value = threshold ?? "n/a";
    fields.step.setAttribute("aria-valuetext", fields.threshold.value);
    for (const key of ["tp", "fn", "fp", "detections"]) fields[key].value = figureOf(key) ?? "n/a";
    for (const key of ["precision", "recall", "f1"]) {
      fields[key].value = figureOf(key)?.toFixed(3) ?? "n/a";
    }
  }

  function showStep() {
    const step = Number(fields.step.value);
    show(curve().thresholds[step], (key) => curve()[key][step]);
  }

  function moveTo(threshold) {
    const { thresholds } = curve();
    fields.step.max = Math.max(thresholds.length - 1, 0);
    fields.step.value = thresholds.filter((each) => each < threshold).length;
  }

  function showAsRun() {
    const label = fields.label.value;
    const isByLabel = data.applied !== null && typeof data.applied === "object";
    const applied = isByLabel ? data.applied[label] : data.applied;
    moveTo(applied ?? -Infinity);
    const threshold = isByLabel && !label ? "each label's own threshold" : applied;
    show(threshold ?? curve().thresholds[0], (key) => asRun[label]?.[key]);
  }

  fields.step.addEventListener("input", showStep);
  fields.label.addEventListener("change", showAsRun);
  fields.applied.addEventListener("click", showAsRun);
  fields.best.addEventListener("click", () => {
    moveTo(curve().best);
    showStep();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("pageshow", showAsRun);
  showAsRun();
}

document.querySelectorAll(".slider").forEach(setUpSlider);

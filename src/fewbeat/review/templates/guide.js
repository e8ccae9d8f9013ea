// The three steps, the advice beneath them, the pauses between them, and the cohort at their end.
const STEPS = ["teach", "confirm", "audit"];
let goOn = null; // what the button of a pause does

function currentStep() {
  if (view === "single" && viewer.item?.audit) return "audit";
  if (queue.name !== "guided" || view === "cohort") return null;
  const asked = view === "sheet" ? sheet.tiles[0] : viewer.item;
  return queue.step ?? asked?.purpose ?? state.guide.step;
}

function openStep(step) {
  const isAdvised = step === state.guide.step && (step !== "audit" || state.classes.length === 1);
  return openQueue({ name: "guided", step: isAdvised ? null : step });
}

const resumeGuide = () => openQueue({ name: "guided", step: null });

function advice() {
  if (view === "cohort") return state.guide.summary;
  if (currentStep()) return state.guide.steps[currentStep()]?.advice ?? state.guide.summary;
  return {
    likeliest: `The likeliest ${queue.label} that you have not read.`,
    edge: "The ECGs of which the model is least sure.",
    like: `The ECGs most like ${queue.anchor && where(queue.anchor)}.`,
    unlike: "The ECGs least like any example.",
    search: `Found by ${queue.search?.title}.`,
  }[queue.name];
}

function drawGuide() {
  const hasClasses = state.classes.length > 0;
  for (const name of STEPS) {
    const step = state.guide.steps[name];
    const button = $(`step-${name}`);
    button.ariaCurrent = name === currentStep() ? "step" : null;
    button.classList.toggle("done", step.is_done);
    button.disabled = !hasClasses && name !== "teach";
    button.lastElementChild.textContent = step.left;
  }
  for (const id of ["likeliest", "edge", "show-cohort"]) $(id).disabled = !hasClasses;
  $("like").disabled = view !== "single" && view !== "sheet";
  $("advice").textContent = advice();
  $("queue-class").value = queue.label;

  const isOffPath = queue.name !== "guided" || queue.step || (view === "cohort" && state.guide.step !== "done");
  const unsaved = view === "single" && marks.count ? ` (${counted(marks.count, "unsaved mark")})` : "";
  setText("many", view === "sheet" ? "One at a time" : `Many at once${unsaved}`);
  setShown({
    resume: isOffPath,
    many: view === "sheet" || (view === "single" && !viewer.item?.audit),
    "class-choice": queueHasClass() && state.classes.length > 1,
  });
}

function drawPause({ title, text, action, audit }) {
  $("pause-title").textContent = title;
  $("pause-text").textContent = text;
  setText("go-on", action);
  goOn = audit ? () => startAudit(audit) : resumeGuide;
}

function startAudit(label) {
  return alone(async () => {
    setState(await call("audit", { label }));
    Object.assign(queue, { name: "guided", step: null, label });
    await advance();
  });
}

const openCohort = () => alone(async () => {
  say("Writing the predictions and the report…");
  await show(await call("save"));
  say();
});

function drawCohort({ classes, predictions, methods }) {
  const report = Object.assign(make("a", "", "Open the report"), { href: `/report?token=${TOKEN}`, target: "_blank" });
  fill("cohort-classes", classes.map(cohortCard));
  fill("cohort-files", ["Every record’s result is in ", make("code", "", predictions), ". ", report]);
  $("methods").textContent = methods;
}

function cohortCard({ name, headline, column, metrics, note, action }) {
  const figure = (metric) => make("p", "figure", metric.name, make("b", "", metric.value), make("span", "soft", metric.range));
  return make(
    "div",
    "card",
    make("p", "caption", make("h3", "", withDot(name, `: ${headline}`)), make("code", "soft end", column)),
    make("div", "figures", ...metrics.map(figure)),
    make("p", "caption", make("span", "soft", note), action && makeButton([action], () => startAudit(name))),
  );
}

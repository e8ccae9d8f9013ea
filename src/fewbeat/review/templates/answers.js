// Answering, and taking it back. Nothing is saved about what the person cannot have seen.
const LOOK_MS = { single: 250, sheet: 1000, pause: 250 }; // a key that comes sooner was meant for what went before
const stepsOfThisTab = []; // the number of each, and its tiles if it was a sheet
let lookTimer;
let mayChangeAuditedModel = false;

function startLooking() {
  clearTimeout(lookTimer);
  document.body.dataset.seen = false;
  lookTimer = setTimeout(() => (document.body.dataset.seen = true), LOOK_MS[view] ?? 0);
}

const hasBeenSeen = () => !isBusy && document.body.dataset.seen === "true";

// An answer of several classes, while it is being put together.
const several = {
  names: new Set(),
  isOn: false,

  clear() {
    this.names.clear();
    this.isOn = false;
  },

  toggle(name) {
    if (!this.names.delete(name)) this.names.add(name);
    drawAnswerButtons();
  },
};

// The class that Yes and No are about.
function suggested() {
  if (view === "sheet") return sheet.tile?.label;
  return viewer.item?.label ?? viewer.opinion[0]?.[0] ?? (state.classes.length === 1 ? classNames()[0] : null);
}

// Otherwise No means none of the classes.
const noIsAboutOneClass = () => state.closed || view === "sheet" || Boolean(viewer.item?.audit);

function classButton(name, index) {
  const children = [dot(name), make("span", "", name), index < 9 && make("kbd", "", `${index + 1}`)];
  return makeButton(children, (event) => pickClass(index, event.shiftKey));
}

function drawAnswerButtons() {
  const canAnswer = view === "single" || view === "sheet";
  const hasSeveralClasses = state.classes.length > 1;
  const noneText = hasSeveralClasses ? "None of these" : "No";
  setText("yes", `Yes: ${suggested()}`);
  setText("no", noIsAboutOneClass() ? `Not ${suggested()}` : noneText);
  setText("other", state.classes.length ? "Other class…" : "Name a class…");
  setPressed("several", several.isOn);
  classNames().forEach((name, index) => ($("classes").children[index].ariaPressed = several.names.has(name)));
  setShown({
    confirm: view === "sheet",
    "whole-sheet": view === "sheet",
    "all-none": !state.closed && state.classes.length,
    yes: canAnswer && suggested(),
    no: canAnswer && (noIsAboutOneClass() ? suggested() : state.classes.length),
    classes: canAnswer && (hasSeveralClasses || !suggested()),
    other: canAnswer,
    several: view === "single" && hasSeveralClasses,
    skip: canAnswer,
    scope: view === "single",
    redo: state.can_redo,
  });
  for (const id of ["undo", "log-undo"]) $(id).disabled = !state.last;
}

// Every call that changes what is saved goes through here.
async function save(name, request, verb = "Saved") {
  const { step, state: fresh } = await call(name, request);
  if (name !== "undo") {
    const isOfSheet = view === "sheet" && !$("log").open && name === "answer";
    stepsOfThisTab.push({ number: step.number, tiles: isOfSheet && sheet.tiles });
  }
  marks.forget(request.answers ?? []);
  setState(fresh);
  say(`${verb}: ${step.text}.`);
  refresh();
  return step;
}

async function mayTeach() {
  const { auditing } = state.guide;
  if (!auditing || mayChangeAuditedModel) return true;
  const question = `The audit of ${auditing} is not finished. This changes the model, so the audit will have to start again. Go on?`;
  mayChangeAuditedModel = Boolean(await askToGoOn(question));
  return mayChangeAuditedModel;
}

async function mayReplaceLabels() {
  const count = stretch.labelsOffThePaper().length;
  if (!count) return true;
  return askToGoOn(`This stretch also covers ${counted(count, "earlier label")} beyond the paper, which it may replace. Go on?`);
}

async function answer(kind, labels = []) {
  if (view === "sheet") return sheet.markOutlined(kind, labels[0]);
  if (view !== "single" || !hasBeenSeen()) return;
  const { item } = viewer;
  if (kind === "skip") return saveAnswer({ ...item.target, kind, labels });
  if (!viewer.shown || viewer.isDrawing) return;
  if (!viewer.showsScope()) return alone(returnToScope);
  if (!item.audit && !(await mayTeach())) return;
  const asked = stretch.isAsAsked && { purpose: item.purpose, asked_about: item.label };
  if (await mayReplaceLabels()) await saveAnswer({ ...stretch.target, kind, labels, ...asked });
}

async function returnToScope() {
  await viewer.goToScope();
  say("Nothing was saved, since what you are asked about was out of sight. Here it is.");
  startLooking();
}

function saveAnswer(reply) {
  const { item } = viewer;
  const request = { answers: [reply], seen: item.seen, audit: item.audit };
  item.seen = null; // after a warning about another tab, the same answer goes through
  return alone(async () => {
    await save("answer", request);
    if (stretch.isClickedBeat && !stretch.isAsAsked && reply.kind !== "skip") await viewer.stay();
    else await advance();
  });
}

function pickClass(index, isAdding) {
  const name = classNames()[index];
  if (!name) return;
  if (view === "single" && (isAdding || several.isOn)) several.toggle(name);
  else answer("label", [...several.names, name]);
}

// An audit asks about one class, so its Yes says nothing of the others.
const answerYes = () => answer(viewer.item?.audit ? "confirm" : "label", [...several.names, suggested()]);
const answerNo = () => (noIsAboutOneClass() ? answer("reject", [suggested()]) : answer("none"));

async function answerByName() {
  const name = await askText("Label this with a new class, or any by name", { list: "known" });
  if (name) await answer("label", [...several.names, name]);
}

const undo = () => alone(async () => {
  if (!state.last) return;
  const { number, tiles } = stepsOfThisTab.pop() ?? { number: state.last };
  const { target, asked } = await save("undo", { number }, "Undone");
  if (tiles) {
    marks.keep(tiles.filter((tile) => tile.isByHand));
    await show({ tiles });
  } else if (target) {
    await visit(target, asked);
  } else {
    await advance();
  }
});

const redo = () => alone(async () => {
  if (!state.can_redo) return;
  await save("redo", {}, "Redone");
  await advance();
});

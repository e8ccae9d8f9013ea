// The review as the server last described it, and the parts of the page that show it.
let state;

const classNames = () => state.classes.map((entry) => entry.name);
const classNamed = (name) => state.classes.find((entry) => entry.name === name);
const colourOf = (name) => classNamed(name)?.colour ?? "#8b949e";

function dot(name) {
  const element = make("span", "dot");
  element.style.setProperty("--c", colourOf(name));
  return element;
}

const withDot = (name, ...rest) => make("span", "", dot(name), name, ...rest);

function setState(fresh) {
  if (state && fresh.version < state.version) return;
  const namesBefore = state && JSON.stringify(classNames());
  state = fresh;
  if (!classNamed(queue.label)) queue.label = classNames()[0] ?? null;
  if (JSON.stringify(classNames()) !== namesBefore) drawClassChoices();
  drawPage();
}

// Waits until the model has followed every answer.
async function refresh() {
  try {
    setState(await call("state", { settled: true }));
  } catch (error) {
    complain(error);
  }
}

function drawClassChoices() {
  fill("classes", classNames().map(classButton));
  for (const id of ["queue-class", "known"]) fill(id, classNames().map((name) => new Option(name, name)));
}

function drawCounts() {
  const problems = [state.problem, state.unusable].filter(Boolean).map((text) => make("p", "flag", text));
  fill("counts", [...problems, ...state.classes.map(countCard)]);
  const fitting = state.fitting ? " · learning…" : "";
  $("fit").textContent = counted(state.answers, "answer") + fitting;
}

function countCard({ name, kind_text, headline, details }) {
  const title = make("p", "caption", make("b", "", withDot(name)), make("span", "soft", kind_text), make("b", "end", headline));
  const hasRoom = state.classes.length <= 2 || view !== "single" || name === suggested();
  return make("div", "card", title, hasRoom && make("p", "soft", details.join(" · ")));
}

function drawPage() {
  document.body.dataset.view = view;
  setShown({ single: view === "single", sheet: view === "sheet", pause: view === "pause", cohort: view === "cohort" });
  $("notice").textContent = state.notice;
  drawCounts();
  drawGuide();
  drawAnswerButtons();
}

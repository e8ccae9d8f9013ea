// Everything on the page but the paper, drawn from the server's state.
let state;

const colourOf = (name) => state.classes.find((own) => own.name === name)?.colour ?? "#8b949e";

function dot(name) {
  const element = make("span", "dot");
  element.style.setProperty("--c", colourOf(name));
  return element;
}

const named = (name, ...rest) => make("span", "", dot(name), name, ...rest);
const thousands = (count) => count?.toLocaleString("en") ?? "–";
const metricRow = ({ name, value, range }) => make("p", "metric", name, make("b", "", value), make("span", "soft", range));

function drawCounts() {
  const row = (name, ...counts) => make("tr", "", make("th", "", named(name)), ...counts.map((count) => make("td", "n", thousands(count))));
  const rows = state.classes.map((own) => row(own.name, own.labelled, own.found));
  $("counts").replaceChildren(...rows, ...(state.closed ? [] : [row("none", state.none, null)]));
  const answers = `${thousands(state.answers)} answer${state.answers === 1 ? "" : "s"}`;
  $("fit").textContent = `${answers} · ${state.problem ? "ranking is behind" : state.fitting ? "re-ranking…" : "ranking is up to date"}`;
}

function drawEstimates() {
  const panel = (title, ...rest) => make("div", "estimate", make("h3", "", title), ...rest);
  const note = (text) => make("p", "soft", text);
  const { estimate, audits } = state;
  const panels = audits.map((audit) =>
    panel(
      `Audit of ${audit.label}: ${audit.planned - audit.left} of ${audit.planned}`,
      audit.left && Object.assign(make("progress", ""), { max: audit.planned, value: audit.planned - audit.left }),
      ...audit.metrics.map(metricRow),
      !audit.is_current && !state.fitting && note("It measures an earlier model: you have labelled more since."),
    ),
  );
  const bias = "Labels picked by the model bias this. For a figure to publish, do an audit (T).";
  const own = estimate ? [metricRow(estimate), note(`Guessing gives ${estimate.baseline}. ${bias}`)] : [note("It needs two patients in each class.")];
  const problem = state.problem ? [make("p", "flag", state.problem)] : [];
  $("estimates").replaceChildren(...problem, ...panels, panel("Cross-validated on your labels", ...own));
}

function drawCaption(item) {
  const flag = (text) => make("span", "flag", text);
  $("record").textContent = item?.target.record ?? "";
  const facts = item && [
    make("span", "soft", `${item.duration_s < 120 ? `${+item.duration_s.toFixed(1)} s` : clock(item.duration_s)} at ${Math.round(item.fs)} Hz`),
    item.labels.length ? flag(`labelled ${item.labels.join(" and ")}`) : item.example_patient && flag("an example’s patient"),
    item.quality !== "ok" && flag(item.quality),
  ];
  $("facts").replaceChildren(...(facts ?? []).filter(Boolean));
  const opinions = (item?.opinion ?? []).map(([name, probability]) => named(name, " ", make("b", "", probability)));
  $("opinion").replaceChildren(...(opinions.length ? [make("span", "soft", "Model"), ...opinions] : []));
  const nearest = item?.nearest;
  $("beside").hidden = !nearest;
  $("nearest-label").replaceChildren(...(nearest?.labels ?? []).map((name) => make("b", "", named(name))));
  $("nearest-record").textContent = nearest ? nearest.record + (nearest.start_s ? ` at ${clock(nearest.start_s)}` : "") : "";
}

// With nothing to show: the end of a queue, or an audit that waits to be started.
function drawEmpty(queue) {
  const audit = state.audits.find((own) => own.label === queue.label);
  const about = `An audit estimates the precision, sensitivity and prevalence of ${queue.label} from 100 random ECGs, stratified by score. You answer without seeing the scores. These answers do not teach the model, so audit when you have finished labelling.`;
  const done = "The audit is done: its figures are on the right and in the report.";
  const [text, action] =
    !state.classes.find((own) => own.name === queue.label).labelled ? [`${queue.label} has no example. Find one in another queue.`]
    : queue.name !== "audit" ? ["Nothing is left in this queue."]
    : !audit ? [about, "Start the audit"]
    : !audit.is_current ? ["The model has changed since its audit was drawn. A new audit replaces that one.", "Audit it again"]
    : audit.has_more ? [`${done} More answers narrow the intervals.`, "Audit 100 more"]
    : [done];
  $("empty-text").textContent = text;
  $("start-audit").hidden = !action;
  setText("start-audit", action);
}
